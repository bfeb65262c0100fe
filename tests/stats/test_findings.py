"""Which finding follows from the tests, which group it names, and in what words."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest

from all_pairs import AllPairs, crowd, evaluated
from fairverify.metrics.ranked import ByStratum
from fairverify.metrics.shapes import PerError
from fairverify.report.finding import Writer
from fairverify.scoring.assessment import assess_entry, with_details
from fairverify.scoring.sections import in_words
from fairverify.scoring.submission import Predictions
from fairverify.stats.finding import ScoreGap, ScoreTests, SmallGroup, conclude, small_group
from fairverify.stats.gaps import GroupRate, Ratios, adjusted_ratio
from fairverify.stats.recommended import Recommendation
from fairverify.stats.tallies import Tally
from support import sentences

EVEN = {"a": (20, 1000), "b": (20, 1000), "c": (20, 1000)}
STRICTER = Recommendation(0.001, 0.5, "a", 0.05, [], [], 0.5, "0.5")


def tally(**groups):
    """Each group has (errors, pairs), all independent, and perhaps a number of people."""
    errors, pairs, people = np.array([(*own, 1e9)[:3] for own in groups.values()], float).T
    variance = errors * (1 - errors / pairs.clip(1))
    return Tally(list(groups), errors, pairs, variance, people, people, variance, pairs, pairs**0)


def finding(fmr=None, fnmr=None, scores=None, small=(), systems=1, missed=0.02, point=STRICTER):
    tallies = PerError(*(tally(**EVEN | (own or {})) for own in (fmr, fnmr)))
    errors = SimpleNamespace(
        operating=tallies,
        overall={"fmr": 0.001, "fnmr": missed}.get,
        cut=0.4,
        recommended=[point],
        mostly_failed=lambda _: False,
    )
    return conclude(errors, scores, list(small), False, systems)


def words(found, **options):
    return str(Writer(found, STRICTER, 0.001, 0.02, **options).wording())


def scores_with(**tests):
    """These groups' tests of their negative scores: (p, is it worse)."""
    gaps = [ScoreGap("negative", name, worse, p, 1000) for name, (p, worse) in tests.items()]
    return ScoreTests(0.99, gaps, {})


def test_a_ratio_is_that_of_an_exact_binomial_test():
    ratio = Ratios.of(tally(a=(30, 1000), b=(20, 4000)), 1).widest()
    exact = binomtest(30, 50, 0.2, "greater")
    ends = np.array(binomtest(30, 50).proportion_ci(0.95 ** (1 / 4)))  # one of four families
    assert (ratio.group, ratio.against, ratio.times) == ("a", "b", pytest.approx(6))
    assert ratio.p_value == pytest.approx(1 - (1 - 2 * exact.pvalue) ** 4, 1e-5)
    assert ratio.interval == pytest.approx(4 * ends / (1 - ends), 1e-5)


@pytest.mark.parametrize("pairs", [2000, 3000, 4000])
def test_a_rate_with_no_lower_bound_is_set_against_the_lowest(pairs):
    """Its errors are so small a part of one event that the bound underflows."""
    plain = tally(a=(pairs * 0.006, pairs), b=(15, 3000), c=(5, 400, 2))
    ratio = Ratios.of(replace(plain, largest_effect=2 * plain.pairs), 1).widest()
    assert (ratio.group, ratio.against, ratio.times) == ("c", "b", pytest.approx(2.5))
    assert ratio.interval[0] == 0


def test_errors_that_come_several_to_a_person_show_less():
    plain = tally(a=(30, 1000), b=(20, 4000))
    clumped = replace(tally(a=(300, 10_000), b=(200, 40_000)), variance=100 * plain.variance)
    clumped = replace(clumped, narrow=clumped.variance)
    few = replace(plain, people=np.array([8, 8]))
    once, often, unsure = (Ratios.of(own, 1).widest().interval for own in (plain, clumped, few))
    assert often == pytest.approx(once) and unsure[0] < 0.9 * once[0]


def test_the_p_value_agrees_with_the_interval():
    rng, clear = np.random.default_rng(0), []
    for _ in range(300):
        sizes = rng.integers(300, 3000, rng.integers(2, 6))
        groups = {f"g{i}": (rng.poisson(n * rng.uniform(0, 0.01)), n) for i, n in enumerate(sizes)}
        if ratio := Ratios.of(tally(**groups), rng.integers(1, 9)).widest():
            low, high = ratio.interval
            assert ratio.clear == (low > 1) == (ratio.p_value < 0.05)
            assert ratio.times is None or low <= ratio.times <= (high or np.inf)
            clear.append(ratio.clear)
    assert 0.1 < np.mean(clear) < 0.9


def test_the_correction_covers_groups_errors_scores_and_systems():
    gap = {"a": (45, 1000)}
    alone = 2 * binomtest(45, 65, 0.5, "greater").pvalue
    for options, tests in (
        ({}, 3 * 4),
        ({"scores": scores_with()}, 3 * 4),
        ({"scores": scores_with(), "systems": 3}, 3 * 4 * 3),
    ):
        found = finding(gap, **options)
        assert found.fmr.p_value == pytest.approx(1 - (1 - alone) ** tests, 1e-5)
        assert found.found == (tests < 36)


def test_the_group_that_is_worst_off_is_named_against_the_surest_other():
    found = finding({"a": (2, 1000), "b": (200, 1000), "c": (100, 1000), "d": (0, 50)})
    assert words(found).startswith(
        "\u201cb\u201d is worst off for false matches: two strangers in it are accepted 100 times "
        "as often as in \u201ca\u201d (20% against 0.2%; 95% interval"
    )
    assert "No group was shown to be worse off for misses, though one group could have up" in words(
        found
    )
    assert "conditions" not in words(found)


def test_a_higher_rate_that_may_be_luck_is_told_of_but_not_claimed():
    assert finding({"b": (100, 1000), "d": (2, 10)}).unproven.fmr is None  # two errors say nothing
    found = finding({"b": (100, 1000), "d": (3, 15, 2)})
    assert (found.fmr.group, found.unproven.fmr) == ("b", GroupRate("d", 0.2))
    assert "is clearly worse off" in words(found) and "worst off" not in words(found)
    assert (
        "\u201cd\u201d has the highest rate of false matches (20%), which no test confirms"
        in words(found)
    )


@pytest.mark.parametrize(
    ("group", "is_told"), [((6, 6, 1), True), ((3, 49), True), ((3, 51), False), ((2, 30), False)]
)
def test_with_no_clear_gap_a_striking_rate_is_still_told_of(group, is_told):
    found = finding(fnmr={"d": group})
    assert not found.found
    assert ("\u201cd\u201d has the highest rate of misses" in words(found)) == is_told


def test_with_no_clear_gap_the_ratio_is_the_highest_groups():
    ratio = finding({"b": (35, 1000), "d": (1, 10)}).fmr
    assert (ratio.group, ratio.clear) == ("d", False)


def test_a_group_with_no_errors_gives_a_bound():
    found = finding({"a": (0, 1000), "b": (60, 1000)})
    assert (found.fmr.times, found.fmr.interval[1]) == (None, None)
    assert re.search(r"at least \d+(\.\d)? times as often as in .a., which had none", words(found))
    assert "undefined" not in words(found)


def test_no_gap_says_what_could_be_hidden():
    assert re.search(r"could still have up to 2\.\d times another's false", words(finding()))
    empty = {"d": (0, 10)}
    assert "any number of times another's false matches" in words(finding(empty))
    found = finding(empty, small=[SmallGroup("d", 3, 17)])
    assert found.bound.fmr == finding(empty | {"d": (20, 1000)}).bound.fmr
    assert "too small to judge, and need more people: about 17 for \u201cd\u201d" in words(found)
    assert "One of the larger groups could still have up to" in words(found)
    assert "\u201cd" not in words(found, least=100)
    assert finding({"d": (20, 1000, 1.2)}).bound.fmr is None  # one person has most of its pairs
    assert finding({"d": (0, 0, 0)}).bound.fmr < found.bound.fmr  # it has no rate to bound


def test_the_lowest_group_exceeds_none():
    ratios = Ratios.of(tally(a=(60, 1000), b=(20, 1000)), 1)
    assert ratios.p_values() == {"a": ratios.widest().p_value, "b": 1}


def test_a_steady_group_borrows_the_design_effect_of_the_others():
    """`a`'s errors come ten at a time, through people who resemble many others."""
    plain = tally(a=(100, 10_000), b=(100, 10_000), c=(5, 10_000))
    clustered = replace(plain, variance=plain.variance * [10, 1, 1])
    independent, lent = plain.variance.sum(), 9 * plain.variance[0]
    share = 4 * 0.0005 / np.average([0.01, 0.01, 0.0005], weights=plain.errors)
    expected = [10, 1 + lent / independent, 1 + share * lent / independent]
    assert clustered.design_effects() == pytest.approx(expected)


def test_one_person_is_not_a_group():
    lonely = dict.fromkeys("bc", (500, 1000, 1))
    found = finding(lonely, lonely)
    assert not (found.tested or found.found)
    assert words(found).startswith("There are not two groups with people enough")


def test_the_surer_gap_leads():
    large, small = {"a": (300, 1000)}, {"b": (80, 1000)}
    assert (finding(large, small).lead, finding(small, large).lead) == ("fmr", "fnmr")
    assert re.search(
        "a. is worst off for misses.*b. is worst off for false", words(finding(small, large))
    )


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "add people"),
        ({"fmr": {"a": (99, 1000)}}, "tighten"),
        ({"fmr": {"a": (99, 1000)}, "point": replace(STRICTER, cut=0.3)}, "correct"),
        ({"fmr": {"a": (99, 1000)}, "point": replace(STRICTER, not_covered=["a"])}, "correct"),
        ({"fnmr": {"a": (99, 1000)}}, "inspect"),
        ({"fmr": {"a": (99, 1000)}, "missed": 0.81}, "repair"),
    ],
)
def test_what_to_do(options, advice):
    assert finding(**options).advice == advice


@pytest.mark.parametrize(
    ("tests", "named"),
    [
        ({"a": (0.001, False), "b": (0.05, True)}, "\u201cb\u201d is worse off"),
        ({"a": (0.001, False), "b": (0.051, True)}, "\u201ca\u201d is better off"),
        ({"a": (0.003, True), "b": (0.001, True)}, "\u201cb\u201d is worse off"),
        ({"b": (0.051, True)}, "No gap between groups was shown"),
    ],
)
def test_in_the_scores_a_harmed_group_comes_before_a_favoured_one(tests, named):
    assert words(finding(scores=scores_with(**tests))).startswith(named)


def test_a_gap_in_the_scores_comes_with_that_groups_errors():
    found = finding({"a": (30, 1000), "b": (25, 1000)}, scores=scores_with(b=(1e-4, True)))
    assert (found.fmr.group, found.fmr.against) == ("b", "c")
    assert "(2.5% against 2%" in words(found) and "which alone could be chance" in words(found)


def test_the_adjusted_ratio_sees_through_simpsons_paradox():
    own = ByStratum(np.array([1, 90]), np.array([100, 900]))
    other = ByStratum(np.array([18, 20]), np.array([900, 100]))
    assert adjusted_ratio(own, other) == pytest.approx(0.5)
    assert adjusted_ratio(own, ByStratum(np.zeros(2), other.pairs)) is None


@pytest.mark.parametrize(
    ("sizes", "more"),
    [
        ((20, 20), None),
        ((20, 10), 20),
        ((5, 0), 20),
    ],
)
def test_how_many_more_people_a_group_needs(sizes, more):
    found = small_group("a", *sizes)
    assert (found and found.more_people) == more


def test_a_gap_on_either_side_of_a_list_leads(reference, fair):
    design = reference.design
    for positive, side, kind in ((True, "positive", "fnmr"), (False, "negative", "fmr")):
        harmed = (design.group == 1) & (design.positive == positive)
        scores = fair + harmed * (-1 if positive else 1)
        found = with_details(assess_entry(Predictions(scores, []), reference), 0).assessment
        assert (found.gaps.lead, found.gaps.ratios[kind].group) == (kind, design.group_names[1])
        assert "Under like conditions that ratio is" in str(in_words(found))
        marked = [group.test.is_harmed for group in found.sides[side].groups]
        assert marked == [False, True, False, False]


def test_decisions_in_place_of_scores(reference, fair):
    design = reference.design
    decided = (fair + (design.group == 1) > 2).astype(float)
    found = with_details(assess_entry(Predictions(decided, []), reference), 0).assessment
    assert (found.gaps.lead, found.every_group.threshold) == ("fmr", None)
    assert "To narrow the gap" in str(in_words(found))


def test_misses_that_are_the_detectors():
    vectors, people, groups = crowd(0, 300, 32, 0.3, (0.5, 0.5, 0))
    vectors[(groups == "b") & (np.arange(len(groups)) % 5 == 0)] = np.nan
    found = evaluated(vectors, people, groups)
    assert "Most misses of \u201cb\u201d are of photos with no face" in found.finding
    assert re.search(r"include \d\d% of the images of 'b'.", found.warnings[0])


def test_a_dozen_people_who_all_fail_are_enough():
    vectors, people, groups = crowd(0, 400, 32, 0.4, (0.5, 0.46, 0.04))
    vectors[groups == "c"] = np.nan
    gap = evaluated(vectors, people, groups).to_dict()["systems"][0]["gaps"]["fnmr"]
    assert (gap["group"], gap["clear"]) == ("c", True)


def test_the_finding_is_about_the_deployed_threshold_and_allows_for_every_system():
    vectors, people, groups = crowd(0, 200)
    alone, (first, _) = (
        evaluated(given, people, groups, fmr=0.001, threshold=0.6).to_dict()["systems"]
        for given in (vectors, {"a": vectors, "b": -vectors})
    )
    gap = alone[0]["gaps"]["fmr"]
    assert gap["rate"] == alone[0]["points"][1]["groups"][2]["fmr"]
    assert first["gaps"]["fmr"]["p_value"] / gap["p_value"] == pytest.approx(3, abs=1.1)


def test_the_ratio_under_like_conditions_on_every_pair():
    vectors, people, groups = crowd(1, 150)
    light, plain = np.arange(len(people)) % 3, AllPairs(vectors, people, groups)
    (system,) = evaluated(vectors, people, groups, given=light, fmr=0.01).to_dict()["systems"]
    wrong = plain.accepted(system["points"][0]["threshold"]) != plain.same
    stratum = 2 ** light[plain.first] + 2 ** light[plain.second]
    for kind, side in (("fmr", ~plain.same), ("fnmr", plain.same)):
        gap, top, bottom = system["gaps"][kind], 0, 0
        for own in set(stratum):
            a, b = (
                side & (stratum == own) & plain.between(gap[k], gap[k])
                for k in ("group", "against")
            )
            top += wrong[a].sum() * b.sum() / (a | b).sum()
            bottom += wrong[b].sum() * a.sum() / (a | b).sum()
        assert gap["adjusted_times"] == pytest.approx(top / bottom)


@pytest.mark.parametrize("seed", range(10))
def test_five_sentences_at_most(seed):
    rng = np.random.default_rng(seed)
    vectors, people, groups = crowd(seed, rng.choice([25, 150]), shares=(0.5, 0.04, 0.26, 0.2))
    given = rng.integers(2, size=len(people)) if seed % 2 else None
    systems = {f"s{n}": vectors + rng.normal(0, n / 4, vectors.shape) for n in range(1 + seed % 3)}
    text = evaluated(systems, people, groups, given=given).finding
    assert 2 <= sentences(text) <= 5
    assert given is not None or "condition" not in text
