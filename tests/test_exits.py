"""A run that is cut off never looks like a failed gate, and never shows a traceback."""

import os
import signal
import subprocess
import sys

import pytest

from support import DEV, ROOT, SAMPLE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full and signals")
SCORE = ["score", SAMPLE, "--reference", DEV]
NO_REFERENCE = ["score", SAMPLE, "--reference", ROOT / "docs", "--json"]


def run(*words, unbuffered="", **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    variables = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    return subprocess.run([sys.executable, *map(str, words)], text=True, env=variables, **streams)


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("words", [SCORE, [*SCORE, "--json"], NO_REFERENCE, ["--help"]])
def test_a_full_disk(words, unbuffered):
    with open("/dev/full", "w") as full:
        done = run("-m", "fairverify", *words, stdout=full, unbuffered=unbuffered)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    assert ("No space left" in done.stderr) == (DEV in words)


@pytest.mark.parametrize("words", [["score"], [*SCORE, "--require", "accuracy>0"]])
def test_a_full_disk_for_the_messages(words):
    with open("/dev/full", "w") as full:
        assert run("-m", "fairverify", *words, stderr=full).returncode == 2


@pytest.mark.parametrize(
    ("words", "unbuffered", "status"),
    [
        ([*SCORE, "--require", "accuracy>0"], "", 141),
        ([*SCORE, "--json"], "1", 141),
        (NO_REFERENCE, "", 141),
        (NO_REFERENCE, "1", 2),
        (["--help"], "", 141),
    ],
)
def test_a_closed_pipe(words, unbuffered, status):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        done = run("-m", "fairverify", *words, stdout=pipe, unbuffered=unbuffered)
    assert done.returncode == status and "Broken" not in done.stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize(
    "mishap",
    [
        "cli.note = stop",  # a second signal, while the first is reported
        "cli.load_plugin = as_another_error",
        "os.dup2(os.open('/dev/full', os.O_WRONLY), 2)",  # the terminal is gone
    ],
)
def test_a_signal_keeps_its_status(name, mishap):
    program = f"""
import os, signal
from fairverify import cli
signal.signal(signal.{name}, signal.SIG_DFL)  # nohup and background jobs ignore some

def stop(*_):
    signal.raise_signal(signal.{name})

def as_another_error(*_):
    try:
        stop()
    except KeyboardInterrupt:
        raise ImportError("as a compiled module does while it loads")

cli.load_plugin = stop
{mishap}
cli.main()
"""
    done = run("-c", program, "run")
    assert done.returncode == 128 + getattr(signal, name) and "Traceback" not in done.stderr


def test_a_prompt_with_no_answer_is_no_refused_submission(monkeypatch):
    monkeypatch.delenv("CODABENCH_TOKEN", raising=False)
    program = """
from fairverify import cli
from fairverify_organizer.hosting import codabench
codabench._send = None  # nothing may be sent
cli.main()
"""
    words = ["submit", SAMPLE, "--server", "http://localhost", "--competition", 1]
    done = run("-c", program, *words, stdin=subprocess.DEVNULL, start_new_session=True)
    assert done.returncode == 2 and "no answer" in done.stderr
