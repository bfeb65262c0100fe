"""`--against`: who got worse with a new release, on simulated people."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.stats import binomtest

import fairverify
from all_pairs import AllPairs, crowd, evaluated, rate
from fairverify.metrics.design import People
from fairverify.metrics.ranked import RankedPairs
from fairverify.stats.changes import _chance, changes
from support import run_cli, run_json

VECTORS, PEOPLE, GROUPS = crowd(0, 300, 32, 0.6, (0.5, 0.3, 0.15, 0.05))
THRESHOLD = 0.5
pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


def noise(size, seed=1):
    return np.random.default_rng(seed).normal(0, size, VECTORS.shape)


def against(new, old=VECTORS, threshold=THRESHOLD):
    systems = {"new": new, "old": old}
    return evaluated(systems, PEOPLE, GROUPS, against="old", threshold=threshold).to_dict()


def worse(study):
    rows = {(row["group"], row["error"]) for row in study["changes"] if row["worse"]}
    assert study["regressions"] == len(rows)
    return rows


@pytest.mark.parametrize("threshold", [THRESHOLD, None])
def test_the_rates_are_those_of_the_whole_matrix(threshold):
    new = np.where(np.arange(len(PEOPLE))[:, None] % 30, VECTORS + noise(0.3), np.nan)
    study = against(new, threshold=threshold)
    for system, vectors, key in zip(
        study["systems"], (new, VECTORS), ("after", "before"), strict=True
    ):
        plain = AllPairs(vectors, PEOPLE, GROUPS)
        wrong = plain.accepted(threshold or system["points"][0]["threshold"]) != plain.same
        for row in study["changes"]:
            pairs = plain.others if row["error"] == "fmr" else plain.same
            pairs = pairs & (plain.between(row["group"], row["group"]) if row["group"] else True)
            assert row[key] == rate(wrong & pairs, pairs)
            assert row["interval"][0] < row["after"] - row["before"] < row["interval"][1]
    assert len(study["changes"]) == 10


def test_a_group_that_gets_more_misses():
    study = against(VECTORS + noise(0.5) * (GROUPS == "c")[:, None])
    assert {("c", "fnmr")} <= worse(study) <= {("c", "fnmr"), (None, "fnmr")}
    assert study["finding"].startswith("new is clearly worse than old in")


def test_scores_that_have_all_risen_are_worse_only_at_a_deployed_threshold():
    units = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    risen = np.c_[units, np.full(len(units), 0.3)]
    assert worse(against(risen)) >= {(None, "fmr"), ("a", "fmr")}
    assert not worse(against(risen, threshold=None))
    assert {kind for _, kind in worse(against(VECTORS, old=risen))} == {"fnmr"}


@pytest.mark.parametrize(("harm", "kind"), [(np.nan, "fnmr"), (VECTORS + 9, "fmr")])
def test_a_dozen_people_who_all_get_worse_are_enough(harm, kind):
    assert ("d", kind) in worse(against(np.where((GROUPS == "d")[:, None], harm, VECTORS)))


def test_one_person_who_gets_worse_is_no_regression():
    person = np.bincount(PEOPLE).argmax()
    assert not worse(against(VECTORS + noise(3) * (person == PEOPLE)[:, None]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_what_cannot_be_measured_is_not_no_regression():
    assert against(VECTORS, threshold=5)["regressions"] is None
    two = np.isin(PEOPLE, np.flatnonzero(np.bincount(PEOPLE) > 1)[:2])
    systems = {"old": VECTORS, "new": np.where(two[:, None], np.nan, VECTORS)}
    study = fairverify.evaluate(
        systems, people=PEOPLE, groups=np.where(two, "z", GROUPS), against="old"
    )
    assert study.to_dict()["regressions"] is None and "FNMR of \u201cz\u201d" in study.finding


def test_equal_releases_show_none():
    studies = [against(VECTORS + noise(0.1, n), VECTORS + noise(0.1, n + 50)) for n in range(12)]
    assert sum(study["regressions"] > 0 for study in studies) <= 1
    assert against(VECTORS)["finding"].startswith("No regression from old was shown")


def release(misses):
    """One group, whose people have ten mated pairs each, and so many of them rejected."""
    person = np.arange(len(misses)).repeat(10)
    scores = 1.0 * (np.tile(np.arange(10), len(misses)) >= np.repeat(misses, 10))
    order, ends = np.argsort(scores), People(np.zeros(1, int), np.ones(1, int), len(misses))
    pairs = RankedPairs("a", scores[order], np.zeros(1), 1, person[order], ends)
    return SimpleNamespace(system=SimpleNamespace(everyone=pairs, groups=[pairs]), cut=0.5)


@pytest.mark.parametrize(
    ("before", "after", "rose", "is_worse"),
    [
        ([0] * 6, [9] * 6, True, True),
        ([0] * 5, [9] * 5, True, False),  # enough for one row, and there are two
        ([0] * 20 + [10] * 2, [1] * 20 + [0] * 2, False, False),  # the rate is as it was
    ],
)
def test_a_row_is_worse_only_by_both_tests(before, after, rose, is_worse):
    *_, row = changes("new", release(before), release(after), 1)
    assert (row.rose, row.worse) == (rose, is_worse) and row.chance < 0.05


def test_the_sign_test():
    exact, moves = binomtest(4, 5, alternative="greater").pvalue, np.array([40.0, 1, 2, 1, -1, 0])
    assert _chance(moves, "fnmr") == pytest.approx(exact) and _chance(moves[1:], "fnmr") is None
    apart = csr_matrix((moves, (range(0, 12, 2), range(1, 12, 2))), (12, 12))
    assert _chance(apart, "fmr") == pytest.approx(exact)
    two_hubs = csr_matrix(([1.0] * 30 + [-1] * 10, ([0] * 30 + [1] * 10, range(2, 42))), (42, 42))
    assert _chance(two_hubs, "fmr") > 0.2 > 0.01 > binomtest(30, 40).pvalue


def test_the_command_and_its_gate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = [f"{GROUPS[n]}/{person}/{n}" for n, person in enumerate(PEOPLE)]
    for name, size in {"old": 0, "same": 0.01, "noisy": 0.6}.items():
        fairverify.Embeddings(ids, VECTORS + noise(size)).write(f"{name}.npz")
    options = ["--by", "kind", "--threshold", THRESHOLD, "--require", "regressions<1"]
    run_cli("evaluate", "same.npz", "--against", "old.npz", *options, "--report", "r.html")
    given = ["evaluate", "noisy.npz", "./old.npz", "same.npz", "--against", "old.npz", *options]
    study = run_json(*given, status=1)
    assert [system["name"] for system in study["systems"]] == ["noisy", "same", "old"]
    assert {row["system"] for row in study["changes"] if row["worse"]} == {"noisy"}
    run_cli("evaluate", "same.npz", *options, status=2)
    # A fix is judged on its own figures, and not on those of the release that it replaces.
    fix = ["evaluate", "old.npz", "--against", "noisy.npz", *options, "--require"]
    run_cli(*fix, f"worst_fnmr<{study['systems'][0]['worst_fnmr']}")
    run_cli(*fix, "changes.*.interval.0<1")
    assert (
        run_json(*given, "--require", "changes.*.after<0.2", status=1)["requirements"][1]["value"]
        > 0.2
    )
    run_cli(*fix, "changes.a.after<1", status=2)
    refused = run_json("evaluate", "old.npz", "--against", "old.npz", *options, status=2)
    assert "a new release" in refused["error"]


def test_in_python_the_old_release_goes_by_its_name():
    systems = {"old": VECTORS, "new": VECTORS + noise(0.6)}
    table = evaluated(systems, PEOPLE, GROUPS, against="old").changes
    assert table.worse.any() and (table.change_low < table.change_high).all()
    with pytest.raises(fairverify.FairverifyError, match="The systems are: 'old'"):
        evaluated(systems, PEOPLE, GROUPS, against="older")
