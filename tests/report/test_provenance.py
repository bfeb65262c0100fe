"""What `embed` doubted reaches every finding, and a system that hardly works gets no verdict."""

from types import SimpleNamespace

import numpy as np
import pytest

import fairverify
from fairverify.metrics.design import Design
from fairverify.metrics.scores import measure
from fairverify.stats.finding import _hardly_works, _serves_a_group
from support import MARKUP, platform_input, put, run_cli, run_json, sentences, with_a_small_group

pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
PEOPLE = np.arange(150).repeat(4)
IDS = [f"p{person}/{number}" for number, person in enumerate(PEOPLE)]
SETTINGS = {
    **{"input": "112x112", "size": 112, "zoom": 1, "mean": [0] * 3, "std": [255] * 3, "bgr": True},
    **{"runs_on": "CPU", "model": "m.onnx", "sha256": "0" * 64, "detector": "none"},
    **{"mirror": False, "assumed": ["zoom"]},
}
CLEAN = {"preprocessing": SETTINGS, "doubts": [], "warnings": [], "no_face": [], "doubtful": []}
GUESSED = CLEAN | {"doubts": ["guessed"], "warnings": [f"It is a guess. {MARKUP}"]}


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin")
    rows = "".join(
        f"{n},{person},{'ab'[person % 2]}\n" for n, person in zip(IDS, PEOPLE, strict=True)
    )
    put(folder / "protocol.json", '{"protected": ["kind"], "legitimate": []}')
    table = put(folder / "annotations.csv", f"TEMPLATE_ID,SUBJECT_ID,kind\n{rows}")
    run_cli("split", table, "--share", 1, "--out", folder / "reference")
    return table


def system(path, about, noise=0.9, seed=0):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(150, 32))[PEOPLE] + noise * rng.normal(size=(600, 32))
    fairverify.Embeddings([*IDS, "spare"], [*vectors, vectors[0]], about=about).write(path)
    return path


def run(command, labels, *systems, options=()):
    where = ["--reference", labels.with_name("reference")]
    where = ["--labels", labels, "--by", "kind"] if command == "evaluate" else where
    return run_json(command, *systems, *where, "--details", *options)


@pytest.mark.parametrize("command", ["score", "evaluate"])
def test_a_doubt_leads_the_finding_and_is_in_the_report(command, labels, tmp_path):
    report = ["--report", tmp_path / "r.html"]
    printed = run(command, labels, system(tmp_path / "a.npz", GUESSED), options=report)
    assert printed["finding"].startswith("These figures may not be the model's own, since how it")
    assert f"When the photos were embedded: It is a guess. {MARKUP}" in printed["warnings"]
    page = (tmp_path / "r.html").read_text()
    assert all(text in page for text in ("since how it was fed", "It is a guess", "std 255; BGR"))
    assert "<script>" not in page and sentences(printed["finding"]) <= 5


@pytest.mark.parametrize("command", ["compare", "evaluate"])
def test_a_loser_in_doubt_holds_up_the_choice(command, labels, tmp_path):
    good = system(tmp_path / "good.npz", CLEAN, noise=0.6)
    sound = run(command, labels, good, system(tmp_path / "sound.npz", CLEAN, seed=1))
    assert sound["finding"].startswith("Choose good")
    unsure, report = system(tmp_path / "unsure.npz", GUESSED, seed=1), tmp_path / "r.html"
    printed = run(command, labels, good, unsure, options=["--report", report])
    assert printed["finding"].startswith("Do not choose yet: the figures of unsure may not be")
    assert "unsure: m.onnx, on CPU" in report.read_text()


def test_a_doubt_about_one_system_hides_nothing_about_the_leader(labels, tmp_path):
    twins = (system(tmp_path / f"{seed}.npz", CLEAN, seed=seed) for seed in (0, 1))
    unsure = system(tmp_path / "unsure.npz", GUESSED, noise=1.3)
    finding = run("evaluate", labels, *twins, unsure)["finding"]
    assert finding.startswith("Do not choose yet") and "not clearly better than" in finding


def test_a_doubt_about_one_system_hides_no_harm_to_a_small_group(tmp_path):
    noises = {"sharp": (0.9, 0.5), "blunt": (0.6, 0.6), "third": (1.2, 1.2)}
    systems, people, groups = with_a_small_group(noises.values())
    ids = [f"{groups[n]}/{person}/{n}" for n, person in enumerate(people)]
    for name, vectors in zip(noises, systems, strict=True):
        about = GUESSED if name == "third" else {}
        fairverify.Embeddings(ids, vectors, about=about).write(tmp_path / f"{name}.npz")
    finding = run_json("evaluate", *(tmp_path / f"{n}.npz" for n in noises), "--by", "g")["finding"]
    assert finding.startswith("Do not choose yet") and sentences(finding) <= 5
    assert "blunt comes out best" in finding and "100% for sharp" in finding


@pytest.mark.parametrize(("command", "others"), [("score", 0), ("evaluate", 0), ("compare", 1)])
def test_photos_with_no_face_are_counted_if_they_are_scored(command, others, labels, tmp_path):
    about = CLEAN | {"no_face": [*IDS[:2], "spare"], "doubtful": IDS[5:6], "skipped": ["a.dng"]}
    systems = [system(tmp_path / "a.npz", about), system(tmp_path / "b.npz", {}, seed=1)]
    printed = run(command, labels, *systems[: 1 + others])
    said = "no face was found in 2 photos, the face is doubtful in 1 photo and 1 file"
    assert said in printed["finding"].lower() and sentences(printed["finding"]) <= 5
    assert any("'p0/0', 'p0/1'" in text for text in printed["warnings"])


@pytest.mark.parametrize(
    ("assumed", "said"), [(["mean", "std", "bgr"], "is a guess"), (["bgr"], "colours was assumed")]
)
def test_a_file_from_before_the_trial(assumed, said, labels, tmp_path):
    about = {"preprocessing": SETTINGS | {"assumed": assumed}, "no_face": [], "doubtful": []}
    assert said in run("score", labels, system(tmp_path / "a.npz", about))["finding"]


@pytest.mark.parametrize(
    "damage",
    [{"preprocessing": 3}, {"warnings": "x"}, {"preprocessing": SETTINGS | {"zoom": "nan"}}],
)
def test_a_damaged_record_is_said_to_be(damage, labels, tmp_path):
    printed = run("score", labels, system(tmp_path / "a.npz", GUESSED | damage))
    assert "damaged-provenance" in printed["warning_codes"]
    assert ("is a guess" in printed["finding"]) == ("preprocessing" in damage)


def test_text_that_cannot_be_written(labels, tmp_path):
    vectors = system(tmp_path / "a.npz", GUESSED | {"warnings": ["odd \udc80"]})
    run("score", labels, vectors, options=["--report", tmp_path / "r.html"])
    assert "odd ?" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("command", ["compare", "evaluate"])
@pytest.mark.parametrize("other", [{}, {"alignment": "opencv-112x112"}, {"detector": "mtcnn"}])
def test_faces_that_were_cut_otherwise_are_pointed_out(command, other, labels, tmp_path):
    abouts = CLEAN, CLEAN | {"preprocessing": SETTINGS | other}
    systems = (system(tmp_path / f"{n}.npz", about, seed=n) for n, about in enumerate(abouts))
    warnings = run(command, labels, *systems)["warnings"]
    assert any("not models alone" in text for text in warnings) == bool(other)


def test_the_platform_repeats_none_of_a_files_own_text(labels, tmp_path, capsys):
    from fairverify.scoring import job as scoring_job

    files = {"embeddings.npz": system(tmp_path / "a.npz", GUESSED).read_bytes()}
    inputs = platform_input(tmp_path / "in", labels.with_name("reference"), files)
    assert scoring_job.run(inputs, tmp_path / "out") == 0
    shown = (tmp_path / "out/detailed_results.html").read_text() + capsys.readouterr().err
    assert "guess" not in shown


@pytest.mark.parametrize("command", ["score", "evaluate"])
@pytest.mark.parametrize(
    ("noise", "options", "works"),
    [(1, [], True), (4, [], False), (1, ["--threshold", 0.75], False)],
)
def test_a_system_that_hardly_works_gets_no_verdict(
    command, noise, options, works, labels, tmp_path
):
    printed = run(command, labels, system(tmp_path / "a.npz", {}, noise), options=options)
    gaps = printed.get("systems", [printed])[0]["gaps"]
    assert (gaps["works"], gaps["found"] is not None) == (works, works)
    assert printed["finding"].startswith("This system hardly works: at this") != works
    assert ("No gap" in printed["finding"]) == works


def test_without_rates_the_auc_shows_that_it_hardly_works(labels, tmp_path):
    vectors, reference = system(tmp_path / "a.npz", {}, noise=3), labels.with_name("reference")
    printed = run_json("score", vectors, "--reference", reference, "--intervals")
    assert printed["finding"].startswith("This system hardly works: its AUC is 0.6")
    assert "hardly works" in run_json("score", vectors, "--reference", reference)["warnings"][0]


@pytest.mark.parametrize("command", ["compare", "evaluate"])
def test_among_others_it_is_named_and_not_compared_for_bias(command, labels, tmp_path):
    good, poor, worse = (system(tmp_path / f"{n}.npz", {}, n, n) for n in (1, 4, 5))
    printed = run(command, labels, good, poor)
    assert printed["finding"].startswith("Choose 1") and "4 hardly works" in printed["finding"]
    if command == "compare":
        differences = printed["comparisons"][0]["differences"].values()
        assert [difference["better"] for difference in differences] == ["A", None, None]
    assert run(command, labels, poor, worse)["finding"].startswith("Do not choose yet")


@pytest.mark.parametrize(
    ("auc", "fnmr", "has_gap", "fails"),
    [
        (0.74, 0.5, True, True),
        (0.76, 0.79, False, False),
        (0.99, 0.81, False, True),
        (0.89, 0.81, True, True),
        (0.91, 0.81, True, False),
    ],
)
def test_where_hardly_working_begins(auc, fnmr, has_gap, fails):
    assert (
        _hardly_works(
            SimpleNamespace(overall=lambda _: fnmr), SimpleNamespace(accuracy=auc), has_gap
        )
        == fails
    )


@pytest.mark.parametrize(
    ("auc", "small", "serves"), [(0.91, "b", True), (0.89, "b", False), (0.99, "a", False)]
)
def test_where_a_group_counts_as_served(auc, small, serves):
    assert _serves_a_group(SimpleNamespace(own_aucs={"a": auc, "b": 0.5}), {small}) == serves


def test_one_served_group_never_lets_a_failing_system_pass_for_fair(labels, tmp_path, monkeypatch):
    monkeypatch.setattr("fairverify.stats.finding._serves_a_group", lambda *_: True)
    assert not run("score", labels, system(tmp_path / "a.npz", {}, noise=4))["gaps"]["works"]


def test_each_groups_own_auc_against_a_plain_count():
    rng = np.random.default_rng(0)
    positive, group, scores = (
        rng.random(300) < 0.4,
        rng.integers(-1, 2, 300),
        rng.integers(9, size=300),
    )
    design = Design.of(positive, group, np.zeros(300, int), ["a", "b", "empty"], ["all"], 1)
    wins = (np.sign(scores[:, None] - scores) + 1) / 2
    plain = {
        name: wins[positive & (group == code)][:, ~positive & (group == code)].mean()
        for code, name in enumerate("ab")
    }
    assert measure(design, scores).own_aucs() == pytest.approx(plain)


@pytest.mark.parametrize("command", ["score", "evaluate"])
def test_noise_that_scores_one_group_higher_serves_nobody(command, labels, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(600, 32))
    vectors[:, 0] += 4 * (PEOPLE % 2)
    fairverify.Embeddings(IDS, vectors).write(path := tmp_path / "a.npz")
    assert run(command, labels, path)["finding"].startswith("This system hardly works")


@pytest.mark.parametrize("about", [{}, GUESSED])
def test_a_gap_that_drives_the_threshold_up_is_not_hidden(about, tmp_path):
    """One group's strangers match so well that, at their threshold, nearly everyone is missed."""
    rng, is_crowded = np.random.default_rng(0), PEOPLE % 7 == 0
    vectors = rng.normal(size=(150, 32))[PEOPLE] + 0.5 * rng.normal(size=(600, 32))
    vectors[:, 0] += 40 * is_crowded
    ids = [f"{crowded}/{name}" for crowded, name in zip(is_crowded, IDS, strict=True)]
    fairverify.Embeddings(ids, vectors, about=about).write(tmp_path / "a.npz")
    printed = run_json("evaluate", tmp_path / "a.npz", "--by", "kind")
    (only_system,), finding = printed["systems"], printed["finding"]
    assert only_system["points"][0]["fnmr"] > 0.8 and only_system["scores"]["accuracy"] > 0.75
    assert "worst off" in finding and "first check its preprocessing" in finding


@pytest.mark.parametrize("options", [["--intervals"], ["--details"], None])
def test_failing_one_large_group_is_a_gap(options, labels, tmp_path):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(150, 32))[PEOPLE] + 0.3 * rng.normal(size=(600, 32))
    vectors[PEOPLE % 2 == 1] *= np.resize([1, -1], 300)[:, None]  # most of b's pairs score lowest
    fairverify.Embeddings(IDS, vectors).write(path := tmp_path / "a.npz")
    if options:
        printed = run_json("score", path, "--reference", labels.with_name("reference"), *options)
        assert printed["accuracy"] < 0.75
    else:
        printed = run("evaluate", labels, path)
    assert (
        printed.get("systems", [printed])[0]["gaps"]["found"]
        and "b\u201d is wors" in printed["finding"]
    )


def test_mitigate_keeps_the_doubts_and_shows_them(labels, tmp_path):
    vectors, out, report = (
        system(tmp_path / "a.npz", GUESSED),
        tmp_path / "b.npz",
        tmp_path / "r.html",
    )
    options = ["--annotations", labels, "--methods", "centre", "--out", out, "--report", report]
    printed = run_json("mitigate", vectors, "--train", vectors, *options)
    assert sum("It is a guess" in text for text in printed["warnings"]) == 1
    for text in (printed["finding"], report.read_text(), run("score", labels, out)["finding"]):
        assert "since how it was fed is a guess" in text


def test_mitigate_says_which_file_is_in_doubt(labels, tmp_path):
    clean, unsure = system(tmp_path / "a.npz", CLEAN), system(tmp_path / "unsure.npz", GUESSED)
    options = ["--annotations", labels, "--methods", "centre", "--out", tmp_path / "b.npz"]
    options += ["--report", tmp_path / "r.html", "--force"]
    printed = run_json("mitigate", unsure, "--train", clean, *options)
    assert printed["finding"].startswith("The file that was corrected may not hold")
    assert "It is a guess" in (tmp_path / "r.html").read_text()
    warnings = run_json("mitigate", clean, "--train", unsure, *options)["warnings"]
    assert ["unsure.npz: When" in text for text in warnings if "It is a guess" in text] == [True]
