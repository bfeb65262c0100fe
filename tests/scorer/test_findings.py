"""Which conclusion follows from the tests, and which group it names."""

from dataclasses import replace

import numpy as np
import pytest

import fairverify
from fairverify.demo.simulate import Verifier
from fairverify.inputs.submission import Predictions
from fairverify.report.finding import in_words
from fairverify.results.common import Interval, PerBias, PerError, PerSide
from fairverify.results.finding import GapInErrors, GapInScores, NoGapShown, TooFewPeople
from fairverify.results.rates import ErrorTest, GroupErrors, SharedGroupRates
from fairverify.statistics.comparison import compare_systems
from fairverify.statistics.evaluation import assess_entry, with_details
from fairverify.statistics.finding import findings
from support import DEV


@pytest.fixture(scope="module")
def reference():
    return fairverify.Reference.load(DEV)


@pytest.fixture(scope="module")
def fair(reference):
    return Verifier().scores(reference.people, 0.0, np.random.RandomState(2))


@pytest.fixture(scope="module")
def conclude(reference, fair):
    """The finding on false matches, with a fair system's figures replaced by the given ones.

    A group's scores are (p, is it worse, shift), and its errors (ratio, least ratio, p), and
    perhaps another ratio with conditions ignored.
    """
    real = with_details(assess_entry(Predictions(fair, []), reference), 0).assessment

    def group_errors(name, ratio, least, p_value, raw=None):
        interval, test = Interval(least, 9 * ratio), ErrorTest(p_value, p_value)
        own = GroupErrors(10, 1000, ratio / 100, interval, ratio, interval, ratio, interval, test)
        own = replace(own, ratio=raw, ratio_interval=Interval(raw / 2, 2 * raw)) if raw else own
        return SharedGroupRates(name, PerError(own, GroupErrors()), None)

    def group_scores(name, p_value, worse, shift):
        like = real.sides.negative.groups[0]
        return replace(
            like, group=name, test=replace(like.test, p_value=p_value, worse=worse, shift=shift)
        )

    def run(p=0.5, errors_p=0.5, raw_p=0.5, bound=3, scores=None, errors=None):
        scores = dict.fromkeys("abc", (0.9, False, 0)) | (scores or {})
        errors = dict.fromkeys("abc", (1, 0.5, 0.9)) | (errors or {})
        side = replace(real.sides.negative, groups=[group_scores(g, *scores[g]) for g in scores])
        rates = replace(
            real.rates,
            groups=[group_errors(name, *errors[name]) for name in errors],
            p_value=PerError(errors_p, None),
            unadjusted_p_value=PerError(raw_p, None),
            ratio_bound=PerError(bound, None),
        )
        tests = replace(real.uncertainty, p_value=PerBias(None, p))
        first, _ = findings(
            replace(real, sides=PerSide(side, side), rates=rates, uncertainty=tests)
        )
        assert first.side == "negative"
        return first

    return run


@pytest.mark.parametrize(
    ("p", "errors_p", "kind"),
    [
        (0.051, 0.051, NoGapShown),
        (0.05, 0.051, GapInScores),
        (0.051, 0.05, GapInErrors),
        (0.001, 0.05, GapInErrors),
        (0.5, None, NoGapShown),
        (None, 0.001, TooFewPeople),
    ],
)
def test_a_gap_needs_a_p_value_of_five_percent(p, errors_p, kind, conclude):
    found = conclude(p, errors_p, scores={"b": (0.01, True, 0.3)})
    assert type(found.conclusion) is kind
    assert in_words(found).gap == (kind in (GapInScores, GapInErrors))


@pytest.mark.parametrize(
    ("errors", "named", "is_sure", "also"),
    [
        ({"a": (9, 0.2, 0.4), "b": (2, 1.5, 0.01)}, "b", True, []),  # a's may be luck
        ({"a": (3, 1.2, 0.04), "b": (2, 1.5, 0.01)}, "b", True, ["a"]),
        ({"a": (3, 0.95, 0.3), "b": (2, 0.9, 0.04)}, "b", True, []),
        ({"a": (3, 0.95, 0.3), "b": (2, 1.01, 0.3)}, "b", True, []),
        ({"a": (0.9, 0.8, 0.001), "b": (1.4, 0.4, 0.3)}, "b", False, []),  # a is better off
        ({"a": (1.5, 0.7, 0.3), "b": (1.4, 0.7, 0.3)}, "a", False, []),
    ],
)
def test_the_group_that_is_most_surely_worse_is_named(errors, named, is_sure, also, conclude):
    found = conclude(errors_p=0.01, errors=errors)
    gap = found.conclusion
    assert (gap.rate.group, gap.is_sure, [own.group for own in gap.also]) == (named, is_sure, also)
    verb = "is" if is_sure else "seems to be"
    assert f"\u201c{named}\u201d {verb} worse off" in in_words(found).headline


def test_it_is_set_against_the_group_with_the_lowest_rate(conclude):
    found = conclude(errors_p=0.01, errors={"a": (0.5, 0.1, 0.3), "b": (2, 1.5, 0.01)})
    assert "and 4 times the 0.5% of \u201ca\u201d" in in_words(found).detail
    assert not found.conclusion.scores_differ


@pytest.mark.parametrize(
    ("overall", "own", "is_given"), [(0.01, 0.02, False), (0.01, 0.021, True), (1e-9, 0.001, False)]
)
def test_a_groups_own_p_value_is_given_where_it_is_much_weaker(overall, own, is_given, conclude):
    gap = conclude(errors_p=overall, errors={"b": (2, 1.5, own)}).conclusion
    assert gap.own_p_value == (own if is_given else None)


@pytest.mark.parametrize(
    ("scores", "named", "is_worse", "shift", "also"),
    [
        ({"a": (0.001, False, -0.5), "b": (0.04, True, 0.2)}, "b", True, 0.2, []),
        ({"a": (0.001, False, -0.5), "b": (0.06, True, 0.2)}, "a", False, 0.5, []),
        ({"a": (0.03, True, 0.5), "b": (0.01, True, -0.1)}, "b", True, None, ["a"]),  # its tail
    ],
)
def test_a_harmed_group_is_named_before_a_favoured_one(
    scores, named, is_worse, shift, also, conclude
):
    gap = conclude(p=0.001, scores=scores).conclusion
    assert (gap.group.group, gap.rate.group, gap.is_worse, gap.shift) == (
        named,
        named,
        is_worse,
        shift,
    )
    assert [own.group for own in gap.also] == also


def test_no_gap_says_what_could_be_hidden(conclude):
    assert "up to 3 times" in in_words(conclude()).detail
    for bound in (None, 1000):
        assert "(30) are too few" in in_words(conclude(bound=bound)).detail
    assert conclude().conclusion.unadjusted is None
    found = conclude(raw_p=0.01, errors={"a": (2, 1.5, 0.3), "c": (1, 0.5, 0.9, 4)})
    assert "\u201cc\u201d meets it in use" in in_words(found).detail


def test_a_group_too_small_to_test_is_named(conclude):
    found = conclude(scores={"c": (None, True, 2)})
    assert "too few people: \u201cc\u201d (10 errors in 1,000 pairs)" in in_words(found).headline
    assert "\u201cc" not in in_words(found, least=100).headline


def test_a_gap_on_either_side_leads(reference, fair):
    design = reference.design
    for positive, side in ((True, "positive"), (False, "negative")):
        harmed = (design.group == 1) & (design.positive == positive)
        scores = fair + harmed * (-1 if positive else 1)
        found = with_details(assess_entry(Predictions(scores, []), reference), 0).assessment
        assert [(own.side == side, own.is_gap) for own in found.findings] == [(1, 1), (0, 0)]
        marked = [group.test.is_harmed for group in found.sides[side].groups]
        assert marked == [False, True, False, False]


def compared(reference, **systems):
    entries = {name: Predictions(scores, []) for name, scores in systems.items()}
    return compare_systems(entries, reference).side_by_side


@pytest.mark.parametrize("positive", [True, False])
def test_near_a_perfect_auc_the_ranks_tell_systems_apart(positive, reference, fair):
    design = reference.design
    good = fair + 4 * design.positive
    harmed = (design.group == 0) & (design.positive == positive)
    worse = good + harmed * (-0.8 if positive else 0.8)
    side, other = ("positive", "negative") if positive else ("negative", "positive")
    for first, second, winner in ((good, worse, "A"), (worse, good, "B")):
        found = compared(reference, first=first, second=second).head_to_head
        row = found.differences[f"bias_{side}"]
        assert (row.better, row.basis) == (winner, "ranks")
        assert row.interval.low < 0 < row.interval.high
        assert 0.6 < max(row.shift_range.a, row.shift_range.b) < 1  # 0.8 was planted
        assert 0.05 < np.ptp(row.shift_range.interval) < 0.6
        assert found.differences[f"bias_{other}"].better is None
        assert found.verdict.endswith(
            f"treats groups more alike on {side} pairs. Any other difference could be chance."
        )


def test_with_three_systems_the_intervals_hold_for_all_nine_differences(reference, fair):
    noisy = fair + np.random.default_rng(0).normal(0, 0.5, len(fair))
    two, three = compared(reference, a=fair, b=noisy), compared(reference, a=fair, b=noisy, c=fair)
    assert (two.level, three.level) == pytest.approx((0.95, 1 - 0.05 / 9))
    narrow, wide = (found.comparisons[0].differences.accuracy for found in (two, three))
    assert np.ptp(wide.interval) / np.ptp(narrow.interval) == pytest.approx(2.7729 / 1.96, 1e-3)
    assert [(pair.a, pair.b, pair.differences.accuracy.better) for pair in three.comparisons] == [
        ("a", "b", "A"),
        ("a", "c", None),
        ("b", "c", "B"),
    ]
    assert three.head_to_head is None


def test_a_warning_about_one_system_carries_its_name(reference, fair):
    found = compared(reference, right=fair, upside_down=-fair)
    named = [text for text in found.warnings if "under 0.5" in text]
    assert len(named) == 1 and named[0].startswith("upside_down: ")


def test_a_system_that_is_worse_in_all_leaves_nothing_to_chance(reference, fair):
    design = reference.design
    worse = fair + (design.group == 0) * np.where(design.positive, -2, 2)
    found = compared(reference, a=fair, b=worse).head_to_head
    assert [row.basis for row in found.differences.values()] == ["score"] * 3
    assert found.verdict.endswith("is less biased on negative pairs.")
    same = compared(reference, a=fair, b=fair).head_to_head.differences
    assert {(row.better, row.basis) for row in same.values()} == {(None, None)}
