"""Paths, small builders, and the slow, literal metric that the fast one is held to."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import fairverify
from fairverify.cli import root

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
DEV = ROOT / "reference_data/dev"
SAMPLE = ROOT / "starting_kit/sample_submission.zip"
EXAMPLE = ROOT / "starting_kit/example_entry"
TINY = ["--backbone", "timm/test_resnet", "--weights", "none", "--size", 32, "--lr", 0.003]
MARKUP = "<script>alert(1)</script><img src=x> $a^$ &amp;"
LOOKS_ITSELF_UP = """
import getpass, pwd, socket
assert getpass.getuser() and pwd.getpwuid(os.getuid())
assert socket.gethostbyname(socket.gethostname())
with socket.create_server(("localhost", 0)) as own:
    socket.create_connection(("localhost", own.getsockname()[1]), 2).close()
"""
WORKED = {"accuracy": 0.8125, "bias_positive": 0.28125, "bias_negative": 0.25}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    return put(path, text.replace(old, new))


def literal_auc(positives, negatives):
    wins = sum(2 if p > n else 1 if p == n else 0 for p in positives for n in negatives)
    return Fraction(wins, 2 * len(positives) * len(negatives))


def literal_scores(rows, min_cell=1):
    """Rows are (positive, score, group, stratum). Returns None where the bias is undefined."""
    everything = {side: [s for p, s, _, _ in rows if p == side] for side in (True, False)}
    if not all(everything.values()):
        return None
    found = {"accuracy": float(literal_auc(everything[True], everything[False]))}
    for side, key in ((True, "bias_positive"), (False, "bias_negative")):
        cells = {}
        for positive, score, group, stratum in rows:
            if positive == side and group is not None and stratum is not None:
                cells.setdefault((group, stratum), []).append(score)
        groups = {group for group, _ in cells}
        strata = {
            x for _, x in cells if all(len(cells.get((a, x), [])) >= min_cell for a in groups)
        }
        if len(groups) < 2 or not strata:
            return None
        auc = {
            cell: literal_auc(s, everything[False]) if side else literal_auc(everything[True], s)
            for cell, s in cells.items()
        }
        mean = [
            sum(max(auc[b, x] for b in groups) - auc[a, x] for x in strata) / len(strata)
            for a in groups
        ]
        found[key] = float(max(mean) - min(mean))
    return found


def draw_people(folder, people=60, photos=4):
    """Generated pictures, not faces: a person is a tinted pattern, and a photo a noisy copy."""
    rng = np.random.default_rng(0)
    rows = ["person,kind,light"]
    for person in range(people):
        pattern = 128 + rng.normal(0, 25, (4, 4, 1)) + rng.uniform(-50, 50, 3)
        (folder / f"p{person}").mkdir(parents=True)
        rows.append(f"p{person},{'ab'[person % 2]},day")
        for photo in range(photos):
            pixels = pattern + rng.normal(0, 18, (4, 4, 1)) + rng.normal(0, 25)
            image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((48, 48))
            image.save(folder / f"p{person}/{photo}.jpg")
    return put(folder / "people.csv", "\n".join(rows))


def run_cli(*args, status=0, **options):
    """Run the command in this process. Any exception but an exit fails the test."""
    result = CliRunner().invoke(root, [str(a) for a in args], catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def run_json(*args, **options):
    return json.loads(run_cli(*args, "--json", **options).stdout)


def platform_input(folder, reference, files):
    """Lay out INPUT as the platform's worker does."""
    for path in Path(reference).iterdir():
        put(folder / "ref" / path.name, path.read_bytes())
    for name, content in files.items():
        put(folder / "res" / name, content)
    return folder


def packed_scores(submission, template):
    """The scores that the product reads from a submission, in the template's order."""
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        fairverify.pack(submission, template, Path(scratch, "entry.zip"))
        with zipfile.ZipFile(Path(scratch, "entry.zip")) as archive:
            text = archive.read("predictions.csv").decode()
    return [float(row["SCORE"]) for row in csv.DictReader(io.StringIO(text))]


def sentences(text):
    return len(re.findall(r"\.(?: |$)", text))


def compiled(folder):
    """The text of a --paper folder, once a real LaTeX has set it."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex and pdftotext are not installed")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, input=b"", capture_output=True)
    assert not done.returncode, done.stdout[-1500:]
    return subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder, text=True)


def unflagged(members):
    """A zip as `zip` makes it: names in UTF-8, without the flag that says so."""
    stand_ins = {
        name: name.encode().decode("ascii", "replace").replace("\ufffd", "~") for name in members
    }
    data = zipped({stand_ins[name]: content for name, content in members.items()})
    for name, stand_in in stand_ins.items():
        data = data.replace(stand_in.encode(), name.encode())
    return data


def first(entry, code):
    """Make the example entry run some code before its own."""
    own = "    main(*sys.argv[1:])"
    edit(entry / "predict.py", own, f"    exec(open('first.py').read())\n{own}")
    put(entry / "first.py", "import os, subprocess, time\n" + code)


def require_helper(entry):
    """Give an entry a requirement that needs no network: the module and command `helper`."""
    files = {
        "METADATA": "Metadata-Version: 2.1\nName: helper\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nhelper = helper:main\n",
        "RECORD": "",
    }
    wheel = {f"helper-1.dist-info/{name}": text for name, text in files.items()}
    put(
        entry / "helper-1-py3-none-any.whl",
        zipped(wheel | {"helper.py": "VALUE = 7\nmain = print"}),
    )
    put(entry / "requirements.txt", "--no-index\n./helper-1-py3-none-any.whl\n")


def with_a_small_group(noises):
    """Simulated systems, people and groups. Each system has a noise for c, and one for the rest."""
    rng = np.random.default_rng(0)
    people = np.r_[np.arange(400).repeat(4), np.arange(400, 435).repeat(2)]
    groups = np.repeat(["a", "b", "c"], [800, 800, 70])
    centres = rng.normal(size=(435, 32))[people] + np.outer(groups == "b", rng.normal(size=32))
    spreads = (np.where(groups == "c", *noise)[:, None] for noise in noises)
    return [centres + rng.normal(size=centres.shape) * own for own in spreads], people, groups


# Each child is killed just before its nth write, until one gets through.
_KILLER = """
import itertools, os, shutil, signal, sys
from fairverify.cli import importing, root
import fairverify_organizer.cli.building

home, copies, *words = sys.argv[1:]
WRITES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.utime"}
for step in itertools.count():
    copy = shutil.copytree(home, f"{copies}/{step}")
    if not os.fork():
        seen = itertools.count()
        def watch(event, args):
            is_write = event in WRITES or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR))
            if is_write and "__pycache__" not in str(args[0]) and next(seen) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        os.chdir(copy)
        os.environ["TMPDIR"] = copy
        sys.addaudithook(watch)
        os._exit(root([word.replace("KIT", copy) for word in words], standalone_mode=False) or 0)
    if not os.WIFSIGNALED(status := os.wait()[1]):
        sys.exit(status != 0)
"""


def killed(home, copies, *words):
    """A folder after a kill at each write of a command, and last after the whole command."""
    subprocess.run([sys.executable, "-c", _KILLER, *map(str, (home, copies, *words))], check=True)
    return sorted(copies.iterdir(), key=lambda path: int(path.name))
