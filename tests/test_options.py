"""No option is accepted and ignored: given twice, or where it does not apply."""

import shlex
import shutil

import click
import pytest

from fairverify.cli import root
from support import DEV, EXAMPLE, ROOT, SAMPLE, TINY, put, run_cli, run_json

BOARD = "team,accuracy,bias_positive,bias_negative\nours,0.9,0.1,0.1\n"


def commands(group=root, path=()):
    ctx = click.Context(group)
    for name in group.list_commands(ctx):
        command = group.get_command(ctx, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(commands())


def test_the_walk_reaches_all_four_packages():
    assert {"score", "import trials", "final", "baseline run", "audit repeat"} < set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_an_option_is_taken_once_unless_it_gathers_its_values(name):
    options = [param for param in COMMANDS[name].params if isinstance(param, click.Option)]
    assert options
    for option in options:
        first, last = option.opts[0], (option.secondary_opts or option.opts)[-1]
        twice = [first, last] if option.is_flag else [first, "1", f"{last}=2"]
        done = run_cli(*name.split(), *twice, "--help", status=0 if option.multiple else 2)
        assert option.multiple or (first in done.stderr and " once." in done.stderr)


def test_a_value_that_looks_like_an_option_is_no_repeat():
    names = ["--name", "--json", "--name", "b"]
    compared = run_json("compare", SAMPLE, SAMPLE, "--reference", DEV, *names)
    assert compared["systems"][0]["name"] == "--json"


@pytest.mark.parametrize(
    ("words", "message"),
    [("scor --json --json", "No such command"), ("score --jsn --json --json", "No such option")],
)
def test_a_slip_is_named_before_a_repeat(words, message):
    assert message in run_cli(*words.split(), status=2).stderr


SCORE, RANK = "score {sample} --reference {dev}", "rank {board}"
MITIGATE = "mitigate {board} --correction {board} --out new.npz"
RUN = "run {entry} --reference {dev} --images . --out new"
CROP, TRAIN = "baseline crop . --out new --detector none", "baseline train ."
UNUSED = {
    SCORE: ["--seed 0", "--force"],
    f"{SCORE} --paper new": ["--force"],
    "compare {sample} {sample} --reference {dev}": ["--force"],
    MITIGATE: [
        *("--train {board}", "--annotations {board}", "--save s.npz", "--methods whiten"),
        *("--seed 0", "--details", "--report r.html"),
    ],
    "split {board} --out new --folds 2": ["--share 0.2"],
    "build {board} --out new": ["--keep-sizes", "--fmr 0.01"],
    "amend . {board}": ["--baseline-entry {sample}"],
    RANK: ["--fmr 0.01", "--seed 1", "--force"],
    "rank teams --reference {dev} --rule worst-group": ["--ties dense"],
    "submit {sample} --server http://localhost --competition 1": ["--username me"],
    RUN: ["--train-images .", "--train-annotations {board}"],
    f"{RUN} --no-probe": ["--agreement 0.5", "--pair-tolerance 0.5"],
    CROP: ["--zoom 0.9", "--device cpu"],
    TRAIN: ["--mean 1", "--std 1", "--bgr", "--extra-images ."],
    f"{TRAIN} --teacher t.onnx": ["--loss contrastive", "--mining hard"],
    f"{TRAIN} --steps 0": [
        *("--batch-size 8", "--loss infonce", "--mining all", "--lr 0.1", "--freeze 1"),
        "--validate-every 5",
    ],
    "baseline run . --keep-baseline": ["--force"],
    "baseline export . --out new": ["--force"],
    "baseline export . --out new.onnx": ["--embed", "--correction {board}"],
    "audit aggregate {board}": ["--no-examples", "--force"],
}


@pytest.mark.parametrize(
    ("words", "option"), [(words, option) for words in UNUSED for option in UNUSED[words]]
)
def test_an_option_that_does_not_apply_is_refused(words, option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CODABENCH_TOKEN", "token")
    # Nothing may be sent, even if the refusal is lost.
    monkeypatch.setattr("fairverify_organizer.hosting.submitting.submit", None)
    put(tmp_path / "teams/ours.zip", SAMPLE.read_bytes())
    board = put(tmp_path / "board.csv", BOARD)
    paths = {"sample": SAMPLE, "dev": DEV, "entry": EXAMPLE, "board": board}
    done = run_cli(*(word.format(**paths) for word in shlex.split(f"{words} {option}")), status=2)
    assert f"{option.split()[0]} does nothing" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["board.csv", "teams"]


def test_options_are_taken_where_they_apply(tmp_path):
    assert run_json("score", SAMPLE, "--reference", DEV, "--fmr", 0.01, "--seed", 3)["seed"] == 3
    put(tmp_path / "teams/ours.zip", SAMPLE.read_bytes())
    options = ["--ties", "average", "--seed", 1, "--csv", put(tmp_path / "r.csv", ""), "--force"]
    assert run_json("rank", tmp_path / "teams", "--reference", DEV, *options)["ties"] == "average"


def test_a_phase_that_nothing_has_is_refused(tmp_path):
    board, teams = put(tmp_path / "board.csv", BOARD), tmp_path / "teams"
    put(teams / "ours.zip", SAMPLE.read_bytes())
    assert "phase 'test'" in run_cli("rank", board, "--phase", "test", status=2).stderr
    in_kit = ["rank", teams, "--reference", ROOT / "reference_data/dev", "--phase"]
    assert "phase 'tset'" in run_cli(*in_kit, "tset", status=2).stderr
    assert run_json(*in_kit, "dev")["teams"]


def test_zoom_needs_a_detector(photo_kit, tmp_path):
    words = ["embed", "m.onnx", photo_kit / "images/dev", "--out", tmp_path / "e.npz"]
    done = run_cli(*words, "--detector", "none", "--zoom", 0.9, status=2)
    assert "--zoom does nothing" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([*TINY, "--loss", "arcface", "--mining", "variety"], "--mining does nothing"),
        (["--backbone", "timm/test_efficientnet", "--weights", "none", "--freeze", 1], "--freeze"),
    ],
)
def test_training_options_that_the_model_rules_out(options, message, photo_kit, tmp_path):
    # Another test may have trained the shared kit's baseline.
    kit = shutil.copytree(photo_kit, tmp_path / "kit", ignore=shutil.ignore_patterns("baseline"))
    done = run_cli("baseline", "train", kit, *options, "--detector", "none", "--steps", 1, status=2)
    assert message in done.stderr
