"""The library gives what the commands give, and the results are typed."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairverify
from fairverify.encoding import Hidden, IfAny, Inline, to_json
from fairverify.metrics.shapes import Interval, PerScore
from fairverify.stats import gaps
from samples import simulated_vectors
from support import DEV, SAMPLE, edit, platform_input, put, run_cli, run_json

pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    simulated_vectors(folder)
    run_cli("split", folder / "annotations.csv", "--share", 0.4, "--out", folder / "held")
    return folder


@pytest.fixture
def arrays(made):
    with np.load(made / "vectors.npz") as file:
        return file["ids"], file["embeddings"]


@pytest.fixture
def unknown_people(made, tmp_path):
    folder = shutil.copytree(made / "held", tmp_path / "unknown")
    edit(folder / "protocol.json", '"format": 1', '"unknown": ["people"]')
    return folder


@pytest.mark.parametrize(
    "options", [{}, {"intervals": True}, {"fmr": 0.05, "seed": 3}, {"threshold": 0.3}]
)
def test_score_is_the_command(options, made):
    words = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
    command = ["score", made / "vectors.npz", "--reference", made / "held", *words]
    result = fairverify.score(made / "vectors.npz", made / "held", **options)
    done = run_cli(*command)
    assert (result.to_dict(), f"{result}\n") == (run_json(*command), done.stdout)
    assert done.stderr == "".join(f"Warning: {text}\n" for text in result.warnings)


@pytest.mark.parametrize(
    "options",
    [
        *({"fmr": value} for value in (0, 1, 5, -0.1, float("nan"), "0.01")),
        {"threshold": float("nan")},
        {"seed": -1},
        {"threshold": True},
    ],
)
def test_what_the_command_refuses_the_library_does(options):
    with pytest.raises(fairverify.FairverifyError, match=next(iter(options))):
        fairverify.score(SAMPLE, DEV, **options)


def test_a_warning_points_to_the_callers_line():
    flat = pd.read_csv(SAMPLE).assign(SCORE=1)
    with pytest.warns(fairverify.FairverifyWarning) as caught:
        fairverify.score(flat, DEV), fairverify.validate(flat, DEV / "pairs.csv")
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_the_error_rates_as_a_table(made, arrays):
    images = pd.read_csv(made / "held/images.csv", index_col=0)
    first, second = pd.read_csv(made / "held/pairs.csv").to_numpy().T
    units = arrays[1] / np.linalg.norm(arrays[1].astype(float), axis=1, keepdims=True)
    is_accepted = (units[first] * units[second]).sum(axis=1) >= 0.5
    is_same = images.SUBJECT_ID[first].to_numpy() == images.SUBJECT_ID[second].to_numpy()
    wrong = pd.Series(is_accepted != is_same).groupby([is_same, images.kind[first].to_numpy()])
    result = fairverify.score(made / "vectors.npz", made / "held", threshold=0.5)
    table, rates = result.error_rates, result.to_dict()["rates"]
    assert list(table.index) == ["kind=a", "kind=b"] and (table.threshold == 0.5).all()
    for same, kind in ((False, "fmr"), (True, "fnmr")):
        assert list(table[kind]) == pytest.approx(list(wrong.mean()[same]))
        assert list(table[f"{kind}_errors"]) == list(wrong.sum()[same])
        assert table[kind].between(table[f"{kind}_low"], table[f"{kind}_high"]).all()
    assert table.fnmr["kind=b"] == 0 and rates["highest_over_lowest"]["fnmr"] is None
    assert rates["highest_over_lowest"]["fmr"] == pytest.approx(table.fmr.max() / table.fmr.min())
    errors = wrong.sum().groupby(level=1).sum() / wrong.size().groupby(level=1).sum()
    assert list(table.accuracy) == pytest.approx(list(1 - errors))
    spread = [errors.std(ddof=0), errors.std(), errors.max() / errors.min()]
    assert [rates[key] for key in ("std", "sample_std", "ser")] == pytest.approx(spread)


def test_the_table_needs_no_details_and_no_people():
    plain, detailed = (fairverify.score(SAMPLE, DEV, details=details) for details in (False, True))
    pd.testing.assert_frame_equal(plain.error_rates, detailed.error_rates)
    assert "rates" not in plain.to_dict()
    table = fairverify.score_arrays(
        labels=[1, 1, 0, 0] * 2, scores=[9, 2, 5, 1, 8, 7, 3, 0], groups=list("aaaabbbb")
    ).error_rates
    assert (list(table.fmr), list(table.fnmr)) == ([0.5, 0], [0.5, 0])
    assert table.filter(regex="_(low|high|p_value)$").isna().all(axis=None)


@pytest.mark.parametrize(
    "form",
    [
        lambda ids, vectors: (ids, vectors),
        lambda ids, vectors: ([f"{n}.jpg" for n in ids], vectors.tolist()),
        lambda ids, vectors: (pd.Series(ids).astype(str)[::-1], pd.DataFrame(vectors)[::-1]),
        lambda ids, vectors: ([Path(f"{n}.png") for n in ids], list(vectors)),
        lambda ids, vectors: (ids, pd.Series(list(vectors))),
    ],
)
def test_embeddings_in_memory_are_the_file(form, made, arrays, tmp_path):
    held, expected = made / "held", fairverify.score(made / "vectors.npz", made / "held").to_dict()
    embeddings = fairverify.Embeddings(*form(*arrays))
    assert fairverify.score(embeddings, held).to_dict() == expected
    fairverify.pack(embeddings, held / "pairs.csv", tmp_path / "entry.zip")
    embeddings.write(str(tmp_path / "e.npz"))
    embeddings.write(tmp_path / "e.zip")
    loaded = [fairverify.Embeddings.load(tmp_path / name) for name in ("e.npz", "e.zip")]
    for again in (tmp_path / "entry.zip", *loaded):
        assert fairverify.score(again, held).to_dict() == expected


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda ids, vectors: (ids[1:], vectors), "each of the 479 ids"),
        (lambda ids, vectors: (vectors, ids), "ids must be one list"),
        (lambda ids, vectors: (set(ids), vectors), "ids must be one list"),  # it has no order
        (lambda ids, vectors: ([None, *ids[1:]], vectors), "ids must be one list"),
        (lambda ids, vectors: (ids, [[1], *vectors[1:]]), "rows of one length"),
        (lambda ids, vectors: (ids, pd.DataFrame(vectors).reset_index()), "column 'index'"),
        (lambda ids, vectors: (ids, vectors, [0]), "offsets must have one number"),
        (lambda ids, vectors: (ids, vectors * np.nan), "NaN"),
        (lambda ids, vectors: ([*ids, *ids], [*vectors, *vectors]), "repeated"),
    ],
)
def test_faulty_embeddings_in_memory(form, message, made, arrays):
    with pytest.raises(fairverify.SubmissionError, match=message):
        fairverify.score(fairverify.Embeddings(*form(*arrays)), made / "held")


def test_other_things_in_memory_are_pointed_to_embeddings(made, arrays):
    for other in (arrays, arrays[1], dict(zip(*arrays, strict=True))):
        with pytest.raises(TypeError, match=r"Embeddings\(ids, vectors\)"):
            fairverify.score(other, made / "held")
        with pytest.raises(TypeError, match=r"Embeddings\(ids, vectors\)"):
            fairverify.mitigate(other, correction="c.npz")


def test_an_array_may_be_filled_again(arrays):
    ids, vectors = arrays
    embeddings, before = fairverify.Embeddings(ids, vectors), vectors.copy()
    vectors[:] = 1
    assert (embeddings.vectors == before).all()


def test_numpys_numbers_give_plain_json():
    figures = fairverify.score(SAMPLE, DEV, seed=np.int64(1), threshold=np.float32(0.5)).to_dict()
    assert json.loads(json.dumps(figures))["seed"] == 1
    nobody = fairverify.score(SAMPLE, DEV, threshold=np.inf).error_rates
    assert (nobody.fnmr == 1).all()


def test_any_number_of_systems(made, arrays, tmp_path, monkeypatch):
    ids, vectors = arrays
    systems = {name: fairverify.Embeddings(ids, vectors[:, cut:]) for cut, name in enumerate("ABC")}
    files = [tmp_path / f"{name}.npz" for name in systems]
    for file, embeddings in zip(files, systems.values(), strict=True):
        embeddings.write(file)
    held = made / "held"
    expected = run_json("compare", *files, "--reference", held, "--fmr", 0.05)
    assert fairverify.compare_all(files, held, fmr=0.05).to_dict() == expected
    comparison = fairverify.compare_all(systems, held, fmr=0.05)
    assert comparison.to_dict() == expected and len(expected["comparisons"]) == 3
    alone = fairverify.score(systems["B"], held, fmr=0.05).error_rates
    together, p_values = comparison.error_rates.loc["B"], ["fmr_p_value", "fnmr_p_value"]
    pd.testing.assert_frame_equal(together.drop(columns=p_values), alone.drop(columns=p_values))
    excess = together[p_values] - alone[p_values]
    assert (excess >= 0).all(axis=None) and (excess > 0).any(axis=None)
    # They are those that `score` would give if it made three systems' tests.
    with monkeypatch.context() as patch:
        patch.setattr(gaps, "FAMILIES", 3 * gaps.FAMILIES)
        thrice = fairverify.score(systems["B"], held, fmr=0.05).error_rates
    pd.testing.assert_frame_equal(together, thrice, check_exact=True)
    with pytest.raises(fairverify.FairverifyError, match="two systems or more"):
        fairverify.compare_all(files[:1], held)
    with pytest.raises(fairverify.SubmissionError, match=r"^short: .* no row for"):
        fairverify.compare_all(systems | {"short": fairverify.Embeddings([0], [[1]])}, held)


def test_mitigate_is_the_command(made, arrays, tmp_path):
    vectors, people = made / "vectors.npz", made / "held/train_annotations.csv"
    fitting = ["--train", vectors, "--annotations", people, "--methods", "centre,groups"]
    expected = run_json("mitigate", vectors, *fitting, "--out", tmp_path / "fair.npz")
    embeddings = fairverify.Embeddings(*arrays)
    options = {"annotations": people, "methods": ["centre", "groups"], "save": tmp_path / "c.npz"}
    fair = fairverify.mitigate(embeddings, train=embeddings, **options)
    assert fair.to_dict() == expected | {"out": None} and fair.method != "no change"
    again = fairverify.mitigate(embeddings, correction=tmp_path / "c.npz")
    assert fair.to_bytes() == again.to_bytes() == (tmp_path / "fair.npz").read_bytes()
    saved = {"correction": tmp_path / "c.npz"}
    for wrong in (
        {"train": embeddings},
        saved | {"train": embeddings},
        saved | {"methods": "centre"},
    ):
        with pytest.raises(fairverify.FairverifyError, match="--correction"):
            fairverify.mitigate(embeddings, **wrong)


def test_a_list_with_no_groups_is_scored_but_is_no_challenge(tmp_path):
    """As LFW's pairs.txt is, with no table of people."""
    rows = ["2 2", "A 1 2", "B 1 2", "A 1 B 1", "A 2 C 1", "C 1 2", "D 1 2", "C 2 D 1", "B 2 D 2"]
    pairs = put(tmp_path / "pairs.txt", "\n".join(rows).replace(" ", "\t"))
    folder = run_json("import", "pairs", pairs, "--out", tmp_path / "out")["reference"]
    ids = pd.read_csv(Path(folder, "images.csv")).TEMPLATE_ID
    embeddings = fairverify.Embeddings(ids, np.eye(4).repeat(2, axis=0))
    embeddings.write(file := tmp_path / "teams/e.npz")
    for reference in (folder, fairverify.Reference.load(folder)):
        result = fairverify.score(embeddings, reference)
        assert result.to_dict() == run_json("score", file, "--reference", folder)
    assert result.scores == {"accuracy": 1, "bias_positive": None, "bias_negative": None}
    assert "undefined" in result._repr_html_() and len(result.error_rates) == 1
    assert fairverify.compare_all([embeddings, embeddings], folder).to_dict()["comparisons"] == []
    assert (
        "bias needs two" in run_json("rank", file.parent, "--reference", folder, status=2)["error"]
    )


def inferred(value, key=""):
    """Every figure of a JSON document that takes the people for a sample."""
    if isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else (("", part) for part in value)
        return [path for name, part in parts for path in inferred(part, f"{key}.{name}")]
    words = ("interval", "p_value", "bound", "noise", "chance", "shares", "effective", "smallest")
    return [key] if value is not None and any(word in key for word in (*words, "better")) else []


@pytest.mark.parametrize(
    "command", ["score", "compare", "rank", "worst-group", "check", "mitigate"]
)
def test_no_command_infers_from_people_who_are_unknown(command, made, unknown_people, tmp_path):
    vectors = made / "vectors.npz"
    for team in "ab":
        put(tmp_path / f"teams/{team}.npz", vectors.read_bytes())

    def run(folder):
        reference = ["--reference", folder]
        fitting = ["--train", vectors, "--annotations", folder / "train_annotations.csv"]
        words = {
            "score": ["score", vectors, *reference, "--details"],
            "compare": ["compare", vectors, vectors, *reference],
            "rank": ["rank", tmp_path / "teams", *reference],
            "worst-group": [
                "rank",
                tmp_path / "teams",
                *reference,
                "--rule=worst-group",
                "--fmr=.1",
            ],
            "check": ["check", folder],
            "mitigate": ["mitigate", vectors, *fitting, "--out", tmp_path / f"{folder.name}.npz"],
        }
        return run_json(*words[command])

    assert inferred(run(made / "held"))
    figures = run(unknown_people)
    assert not inferred(figures)
    assert "does not say who is in each pair" in str(figures["warnings"])


def test_pages_claim_no_more_for_people_who_are_unknown(made, unknown_people, tmp_path):
    from fairverify.scoring.job import run

    vectors = put(tmp_path / "teams/a.npz", (made / "vectors.npz").read_bytes())
    with pytest.raises(fairverify.FairverifyError, match="needs to know the people"):
        fairverify.score(vectors, unknown_people).write_report(tmp_path / "r.html")
    run_cli("rank", vectors.parent, "--reference", unknown_people, "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "no interval and no test" in page and "Chance of first" not in page
    fairverify.score(vectors, unknown_people).write_paper(tmp_path / "paper")
    assert "no interval and no test" in (tmp_path / "paper/warnings.csv").read_text()
    assert "Read warnings.csv" in (tmp_path / "paper/paper.tex").read_text()
    inputs = platform_input(
        tmp_path / "in", unknown_people, {"embeddings.npz": vectors.read_bytes()}
    )
    assert run(inputs, tmp_path / "out") == 0
    assert "interval" not in (tmp_path / "out/detailed_results.html").read_text()


@dataclass(frozen=True)
class Example:
    plain: Path | None
    scores: Inline[PerScore[Interval] | None]
    sometimes: IfAny[int]
    secret: Hidden[str] = "a label"


def test_a_record_as_json():
    assert to_json(Example(None, None, None)) == {"plain": None}
    encoded = to_json({"rows": (Example(Path("a"), PerScore.of(lambda _: Interval(0, 1)), 0),)})
    ends = {"accuracy": [0, 1], "bias_positive": [0, 1], "bias_negative": [0, 1]}
    assert encoded == json.loads(json.dumps({"rows": [{"plain": "a", **ends, "sometimes": 0}]}))


def test_a_misspelt_or_absent_field_fails_mypy(tmp_path):
    program = """
from fairverify.scoring.results import Assessment
def show(assessment: Assessment) -> None:
    assessment.sides.positive.coverage.pairs, assessment.scores["accuracy"]
    assessment.sides.positive.coverage.pears
    assessment.scores["acuracy"]
    assessment.rates.eer
"""
    shutil.copytree(Path(fairverify.__file__).parent, tmp_path / "fairverify")
    put(tmp_path / "program.py", program)
    # The fields' types need no library, and it is quicker not to read any.
    quick = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *quick, "program.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in said.splitlines() if "error:" in line] == ["5", "6", "7"]


@pytest.mark.parametrize("command", ["score", "evaluate"])
def test_a_command_starts_without_what_only_others_need(command):
    words, unwanted = {
        "score": (
            [SAMPLE, "--reference", DEV],
            ["PIL", "fairverify.evaluation", "fairverify.faces"],
        ),
        "evaluate": (["--help"], ["fairverify.faces.api", "fairverify.evaluation.comparison"]),
    }[command]
    program = "import sys, fairverify.cli as c; c.root(standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, command, *words], text=True)
    assert f"fairverify.{'scoring' if command == 'score' else 'evaluation'}" in loaded.split()
    assert set(unwanted).isdisjoint(loaded.split())


@pytest.mark.parametrize("option", ["--train-images", "--train-annotations"])
def test_training_files_are_refused_without_retrain(option, tmp_path):
    path = DEV if option == "--train-images" else DEV / "images.csv"
    words = [DEV, "--reference", DEV, "--images", DEV, "--out", tmp_path / "out", option, path]
    assert "without --retrain" in run_cli("run", *words, status=2).stderr
