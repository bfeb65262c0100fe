"""The product and its tests as users get them, on a machine that is new to both."""

import json
import re
import shutil
import signal
import subprocess
import sys
import tomllib

import pytest

import fairverify
from fairverify.cli import COMMANDS
from support import DEV, ROOT, SAMPLE, put


def run(*command, cwd, status=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stderr + done.stdout
    return done


def test_from_git(tmp_path):
    """With this environment's libraries. `scripts/check-installs` tries the wheel with others."""
    source, target = tmp_path / "source", tmp_path / "target"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "build")
    )
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", "Test"],
    ):
        run("git", *words, cwd=source)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    run(*pip, "--no-build-isolation", "--target", target, f"git+{source.as_uri()}", cwd=tmp_path)
    where = run(sys.executable, "-c", "import fairverify; print(fairverify.__file__)", cwd=target)
    assert where.stdout.startswith(str(target))
    demo = run(sys.executable, "-m", "fairverify", "demo", "--json", cwd=target)
    assert json.loads(demo.stdout)["accuracy"] == fairverify.score(SAMPLE, DEV).accuracy


def test_the_scorer_names_none_of_the_packages_that_build_on_it():
    files = list((ROOT / "scoring_program").rglob("*.py"))
    others = re.compile(r"fairverify_(organizer|baseline|audit)")
    assert files and not [path for path in files if others.search(path.read_text("utf-8"))]


def test_each_command_of_theirs_is_a_declared_entry_point():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    theirs = {name for name, (module, _) in COMMANDS.items() if not module}
    assert set(project["entry-points"]["fairverify.commands"]) == theirs


def test_a_copy_that_is_not_installed_says_so(cli, monkeypatch):
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [])
    assert "pip install" in cli("build", "--help", status=2).stderr
    cli("score", "--help")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_gives_128_plus_its_number(name, tmp_path):
    program = f"""
import signal
from fairverify import cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it,
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # and nohup this one
cli.load_plugin = lambda *_: signal.raise_signal(signal.{name})
cli.main()
"""
    status = 128 + getattr(signal, name)
    assert (
        "Aborted" in run(sys.executable, "-c", program, "run", cwd=tmp_path, status=status).stderr
    )


def test_the_tests_keep_out_of_the_home_folder(tmp_path, monkeypatch):
    """A file that ART has not yet finished writing must not reach them either."""
    home = put(tmp_path / "home/.art/config.json", "{").parents[1]
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    program = """
import importlib.util, runpy
# The part of ART that reads and writes the home folder, without its slow imports.
settings = runpy.run_path(importlib.util.find_spec("art").origin.replace("__init__", "config"))

def test_it():
    import matplotlib
    assert settings["ART_DATA_PATH"] and matplotlib.get_cachedir()
"""
    put(tmp_path / "test_inner.py", program)
    variables = {"HOME": home, "XDG_CACHE_HOME": home / "cache", "PYTHONPATH": ROOT / "tests"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    run(sys.executable, "-m", "pytest", "--numprocesses", 2, cwd=tmp_path)
    assert sorted(path.name for path in home.rglob("*")) == [".art", "config.json"]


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
