"""score.py, under this environment's libraries and under the platform image's."""

import ast
import json
import os
import subprocess
import sys

import pytest

import fairverify
from fairverify.scoring import job as scoring_job
from support import ROOT, WORKED, edit, platform_input, put

SCRIPT = ROOT / "scoring_program/score.py"


@pytest.fixture(params=["newest", "platform"])
def run(request, tmp_path):
    python = sys.executable if request.param == "newest" else os.environ.get("PLATFORM_PYTHON")
    if not python:
        pytest.skip("PLATFORM_PYTHON is not set; scripts/test sets it")

    def run(reference, files):
        inputs = platform_input(tmp_path / "input", reference, files)
        return subprocess.run(
            [python, SCRIPT, inputs, tmp_path / "output"], capture_output=True, text=True
        )

    return run


def lines(scores):
    return "".join(f"{key}: {value:.10f}\n" for key, value in scores.items())


def test_scores_file(run, worked, tmp_path):
    files = {
        "a/predictions.csv": (worked / "predictions.csv").read_bytes(),
        "metadata": "",
        "__MACOSX/a/._predictions.csv": "",
    }
    done = run(worked / "reference", files)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "output/scores.txt").read_text() == lines(WORKED)
    assert {path.name for path in (tmp_path / "output").iterdir()} == {
        "scores.txt",
        "detailed_results.html",
    }


def test_a_refusal_is_escaped_and_leaves_no_scores(run, worked, tmp_path):
    put(tmp_path / "output/scores.txt", "accuracy: 1\n")
    entry = edit(worked / "predictions.csv", "0.65", "<script>")
    done = run(worked / "reference", {"predictions.csv": entry.read_bytes()})
    assert done.returncode == 1
    assert "line 10 ('&lt;script&gt;')" in done.stderr
    assert not list((tmp_path / "output").iterdir())


@pytest.mark.parametrize(
    ("new", "status"), [("ann2,secret,f", 2), ("ann2,SECRET,F,0\nx,secret,F", 0)]
)
def test_nothing_of_the_reference_is_printed(new, status, run, worked):
    edit(worked / "reference/images.csv", "ann2,ann,F", new)
    done = run(worked / "reference", {"predictions.csv": (worked / "predictions.csv").read_bytes()})
    assert done.returncode == status
    assert not any(
        word in (done.stdout + done.stderr).lower() for word in ("secret", "gender", "line")
    )


def test_a_crash_shows_no_data(worked, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(fairverify.Reference, "read", lambda _: {}["secret"])
    assert scoring_job.run(worked, tmp_path / "output") == 2
    assert "secret" not in capsys.readouterr().err


def test_descriptor_and_old_pythons(monkeypatch, capsys):
    assert (
        SCRIPT.with_name("metadata").read_text()
        == "command: python3 $program/score.py $input $output\n"
    )
    program = {"__name__": "score"}
    exec(compile(ast.parse(SCRIPT.read_text(), feature_version=(3, 7)), SCRIPT, "exec"), program)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 7, 3))
        assert program["main"]() == 2
    assert "codalab/codalab-legacy:py312" in capsys.readouterr().err


@pytest.mark.parametrize("case", ["worked", "sparse", "voices"])
def test_known_cases(case, request, run, cli, tmp_path):
    if case == "sparse":
        folder = request.getfixturevalue("shared") / "cases/sparse"
    else:
        folder = request.getfixturevalue(case)
    expected = json.loads((folder / "expected.json").read_text())
    printed = json.loads(
        cli(
            "score", folder / "predictions.csv", "--reference", folder / "reference", "--json"
        ).stdout
    )
    assert {key: printed[key] for key in expected} == pytest.approx(expected, abs=1e-12, rel=0)
    done = run(folder / "reference", {"predictions.csv": (folder / "predictions.csv").read_bytes()})
    assert (tmp_path / "output/scores.txt").read_text() == lines(expected)
    # The files have ten decimals, so the rest are asked of the same interpreter and libraries.
    code = "import fairverify, sys; print(*fairverify.score(*sys.argv[1:]).scores.values())"
    command = [done.args[0], "-c", code, folder / "predictions.csv", folder / "reference"]
    printed = subprocess.check_output(command, cwd=SCRIPT.parent).split()
    assert list(map(float, printed)) == pytest.approx(list(expected.values()), abs=1e-12, rel=0)
