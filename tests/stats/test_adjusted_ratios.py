"""The interval of a ratio under like conditions, on simulated people."""

import json

import numpy as np
import pandas as pd
import pytest

import fairverify
from fairverify.metrics.cells import Cells
from fairverify.metrics.design import People
from fairverify.stats.clusters import Clusters
from fairverify.stats.tallies import adjusted_tally
from support import put

pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


def scored(folder, kind, blocks):
    """A block: group, light, pairs of each person, their errors."""
    images, pairs = [], []
    for block, (group, light, size, errors) in enumerate(blocks):
        for person, wrong in enumerate(errors):
            for pair in range(size):
                for is_mated in (True, False):
                    is_error = pair < wrong and is_mated == (kind == "fnmr")
                    pairs.append((len(images), len(images) + 1, float(is_mated != is_error)))
                    for end in (0, 0 if is_mated else 1):
                        images.append((len(images), f"{block}-{person}-{end}", group, light))
    images = pd.DataFrame(images, columns=["TEMPLATE_ID", "SUBJECT_ID", "kind", "light"])
    pairs = pd.DataFrame(pairs, columns=["TEMPLATE_ID1", "TEMPLATE_ID2", "SCORE"])
    put(folder / "images.csv", images.to_csv(index=False))
    put(folder / "pairs.csv", pairs.drop(columns="SCORE").to_csv(index=False))
    put(folder / "protocol.json", json.dumps({"protected": ["kind"], "legitimate": ["light"]}))
    return fairverify.score(pairs, folder, threshold=0.5).to_dict()


def adjusted(folder, kind, blocks):
    """Group a's errors and the bound."""
    rates = scored(folder, kind, blocks)["rates"]
    return rates["groups"][0][kind], rates["ratio_bound"][kind]


@pytest.mark.parametrize("kind", ["fmr", "fnmr"])
@pytest.mark.parametrize("lights", [("dim", "harsh"), (None, None)], ids=["unshared", "blank"])
def test_pairs_that_are_not_compared_do_not_narrow_it(kind, lights, tmp_path):
    clumped = [10] * 2 + [0] * 18
    shared = [(group, light, 10, clumped) for group in "ab" for light in ("even", "flash")]
    rest = [(group, light, 1, [0, 1] * 300) for group, light in zip("ab", lights, strict=True)]
    rest.append(("a", lights[0], 100, [0]))
    alone, bound = adjusted(tmp_path / "alone", kind, shared)
    joined, joined_bound = adjusted(tmp_path / "joined", kind, shared + rest)
    assert joined["adjusted_ratio_interval"] == pytest.approx(alone["adjusted_ratio_interval"])
    assert joined_bound == pytest.approx(bound)
    # Four events in each group, and not forty: those would give 0.77 to 1.23.
    assert joined["adjusted_ratio_interval"][0] < 0.35


@pytest.mark.parametrize("kind", ["fmr", "fnmr"])
def test_errors_that_the_conditions_explain_do_not_widen_it(kind, tmp_path):
    """Half of all pairs in dim light err, whoever is in them. So each error is an event."""
    parts = ("even", 10, [0] * 60), ("dim", 10, [4, 5, 6] * 6)
    errors, _ = adjusted(tmp_path, kind, [(group, *part) for group in "ab" for part in parts])
    # Half of 180 events give 0.85 to 1.15. Student's t for 18 people widens that a little.
    assert errors["adjusted_ratio_interval"] == pytest.approx([0.84, 1.16], abs=0.005)
    assert errors["ratio_interval"][0] < 0.75


@pytest.mark.parametrize("kind", ["fmr", "fnmr"])
@pytest.mark.parametrize(("ours", "theirs"), [([9], [0]), ([0], [9]), ([9, 10], [0, 1])])
def test_a_person_or_two_in_a_hard_stratum_show_no_gap(kind, ours, theirs, tmp_path):
    easy = [(group, "even", 10, [0] * 30) for group in "ab"]
    errors, _ = adjusted(tmp_path, kind, [*easy, ("a", "dim", 10, ours), ("b", "dim", 10, theirs)])
    low, high = errors["adjusted_ratio_interval"]
    assert low < 1 < high


@pytest.mark.parametrize("errors", [[0] * 12, [2, 1, 3], [5, 0, 1, 0, 2] * 4])
def test_a_couple_who_meet_no_one_else_tell_no_more_than_one_person(errors, tmp_path):
    blocks = [(group, "even", 10, errors) for group in "ab"]
    fmr, fnmr = (adjusted(tmp_path / kind, kind, blocks)[0]["interval"] for kind in ("fmr", "fnmr"))
    assert fmr[0] <= fnmr[0] + 1e-9 and fmr[1] >= fnmr[1] - 1e-9


@pytest.mark.parametrize("others", [[], [1] * 14], ids=["alone", "dominant"])
def test_a_group_of_about_one_couple_still_has_the_widest_gap(others, tmp_path):
    """Were it left out, a gate on the ratio would read that of the other groups, and pass."""
    blocks = [("a", "even", 2, [1] + [0] * 49), ("b", "even", 2, [1] + [0] * 49)]
    blocks += [("c", "even", 200, [60]), ("c", "even", 2, others)]
    gap = scored(tmp_path, "fmr", blocks)["gaps"]["fmr"]
    rate = (60 + sum(others)) / (200 + 2 * len(others))
    assert (gap["group"], gap["clear"]) == ("kind=c", False)
    assert gap["times"] == pytest.approx(rate / 0.01)


@pytest.mark.parametrize("errors", [[95, 94], [30, 31], [10, 9, 11]])
def test_a_few_couples_that_agree_on_a_far_higher_fmr_are_a_clear_gap(errors, tmp_path):
    blocks = [(group, "even", 2, [1] * 5 + [0] * 495) for group in "ab"]
    gap = scored(tmp_path, "fmr", [*blocks, ("c", "even", 100, errors)])["gaps"]["fmr"]
    assert (gap["group"], gap["clear"]) == ("kind=c", True)


@pytest.mark.parametrize("seed", range(3))
def test_the_tally_against_a_sum_over_every_two_pairs(seed):
    rng, size = np.random.default_rng(seed), 200
    group = rng.integers(2, size=size)
    stratum = np.minimum(rng.integers(3, size=size), 1 + group)  # the last is of one group
    ends = np.array([rng.choice(12, 2, replace=False) for _ in group]) + 12 * group[:, None]
    is_error = rng.random(size) < 0.1 + 0.2 * stratum + 0.4 * (ends % 12 == 0).any(axis=1)
    clusters = Clusters(Cells.of(False, group < 0, group, stratum, 1), People(*ends.T, 24))
    tally = adjusted_tally(["a", "b"], clusters, is_error)
    for code in (0, 1):
        rows = np.flatnonzero((group == code) & (stratum < 2))
        due = np.array([is_error[stratum == stratum[row]].mean() for row in rows])
        residuals = is_error[rows] - due * is_error[rows].sum() / due.sum()
        for place, row in enumerate(rows):
            alike = ends[stratum == stratum[row]]
            leverage = max((alike == person).sum() for person in ends[row]) / len(alike)
            residuals[place] /= np.sqrt(1 - leverage)
        common = np.array([[len({*one} & {*other}) for one in ends[rows]] for other in ends[rows]])
        wide, narrow = (residuals @ (common >= least) @ residuals for least in (1, 2))
        narrow = max(narrow, len(rows) * is_error[rows].var())
        load = np.bincount(ends[rows].ravel(), due.repeat(2))
        assert tally.people[code] == pytest.approx(load.sum() ** 2 / (load @ load))
        assert (tally.errors[code], tally.pairs[code]) == (is_error[rows].sum(), len(rows))
        assert tally.variance[code] == pytest.approx(max(wide, narrow))
        assert tally.narrow[code] == pytest.approx(narrow)
        assert tally.largest_effect[code] == 2 * np.bincount(ends[rows].ravel()).max()
