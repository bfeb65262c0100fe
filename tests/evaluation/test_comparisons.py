"""Which of two systems `compare` calls better, on the challenge's scores."""

import numpy as np
import pytest

from fairverify.evaluation.comparing import compare_systems
from fairverify.scoring.submission import Predictions


def compared(reference, **systems):
    entries = {name: Predictions(scores, []) for name, scores in systems.items()}
    return compare_systems(entries, reference)


@pytest.mark.parametrize("positive", [True, False])
def test_near_a_perfect_auc_the_ranks_tell_systems_apart(positive, reference, fair):
    design = reference.design
    good = fair + 4 * design.positive
    harmed = (design.group == 0) & (design.positive == positive)
    worse = good + harmed * (-0.8 if positive else 0.8)
    side, other = ("positive", "negative") if positive else ("negative", "positive")
    for first, second, winner in ((good, worse, "A"), (worse, good, "B")):
        found = compared(reference, first=first, second=second).comparisons[0]
        row = found.differences[f"bias_{side}"]
        assert (row.better, row.basis) == (winner, "ranks")
        assert row.interval.low < 0 < row.interval.high
        assert 0.6 < max(row.shift_range.a, row.shift_range.b) < 1  # 0.8 was planted
        assert 0.05 < np.ptp(row.shift_range.interval) < 0.6
        assert found.differences[f"bias_{other}"].better is None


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


def test_a_warning_about_one_system_carries_its_name(reference, fair):
    found = compared(reference, right=fair, upside_down=-fair)
    named = [notice for notice in found.warnings if notice.code == "below-chance"]
    assert len(named) == 1 and named[0].startswith("upside_down: ")


def test_a_system_that_is_worse_in_all_leaves_nothing_to_chance(reference, fair):
    design = reference.design
    good = fair + design.positive  # so that the worse one still works
    worse = good + (design.group == 0) * np.where(design.positive, -2, 2)
    found = compared(reference, a=good, b=worse).comparisons[0]
    assert [row.basis for row in found.differences.values()] == ["score"] * 3
    assert [row.better for row in found.differences.values()] == ["A"] * 3
    same = compared(reference, a=fair, b=fair).comparisons[0].differences
    assert {(row.better, row.basis) for row in same.values()} == {(None, None)}
