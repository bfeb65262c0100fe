"""The product as users get it: installed outside the checkout, with no extras."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import fairverify
from support import DEV, ROOT, SAMPLE


def run(*command, cwd, status=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def test_from_a_wheel_and_from_git(tmp_path):
    source, programs = (
        tmp_path / "source",
        tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin"),
    )
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "build")
    )
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", "Test"],
    ):
        run("git", *words, cwd=source)
    run(
        sys.executable, "-m", "build", "--no-isolation", cwd=source
    )  # the wheel, by way of the sdist
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-compile"]
    command, expected = programs / "fairverify", fairverify.score(SAMPLE, DEV).accuracy

    run(*pip, *source.glob("dist/*.whl"), cwd=tmp_path)
    assert json.loads(run(command, "demo", "--json", cwd=tmp_path).stdout)["accuracy"] == expected
    run(
        command,
        "build",
        DEV / "images.csv",
        "--out",
        "kit",
        "--pairs",
        20_000,
        "--seed",
        1,
        cwd=tmp_path,
    )
    run(command, "bundle", "kit", "--out", "bundle.zip", cwd=tmp_path)
    assert (
        "Accuracy"
        in run(
            command,
            "rehearse",
            "bundle.zip",
            "kit/starting_kit/sample_submission.zip",
            cwd=tmp_path,
        ).stdout
    )
    assert (
        'pip install ".[baseline]"'
        in run(command, "baseline", "run", "kit", cwd=tmp_path, status=2).stderr
    )
    assert (
        'pip install ".[audit]"'
        in run(command, "audit", "run", "kit", cwd=tmp_path, status=2).stderr
    )

    run(*pip, "--force-reinstall", "--no-deps", f"git+{source.as_uri()}", cwd=tmp_path)
    assert json.loads(run(command, "demo", "--json", cwd=tmp_path).stdout)["accuracy"] == expected


@pytest.mark.parametrize("options", [[], ["--intervals"]])
def test_scoring_imports_nothing_heavy(options):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "fairverify",
        "score",
        SAMPLE,
        "--reference",
        DEV,
        *options,
    ]
    imported = set(re.findall(r"\| +(\w+)", run(*command, cwd=ROOT).stderr))
    assert "numpy" in imported
    assert not imported & {"torch", "matplotlib", "fairverify_organizer"}
    assert options or "scipy" not in imported


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]
)
def test_links_in_the_docs(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings
            ]
