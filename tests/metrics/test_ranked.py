"""A list's ranked pairs, and the small rules that error rates start from."""

from dataclasses import replace

import numpy as np
import pytest

from fairverify import Reference
from fairverify.metrics.folds import accuracy_spread
from fairverify.metrics.ranked import rank_listed
from fairverify.metrics.sampling import _fair_shares
from fairverify.metrics.scores import measure
from fairverify.metrics.worst_group import left_out_warnings
from fairverify.stats.worst_group import usual_target
from support import DEV


@pytest.mark.parametrize("failing", [0, 0.3])
def test_the_share_of_each_groups_pairs_that_were_compared(failing):
    design, rng = Reference.load(DEV).design, np.random.default_rng(0)
    failed = rng.random(len(design.group)) < failing * (design.group == 0)
    scores = np.where(failed, -1, rng.random(len(failed)))
    system = rank_listed(measure(design, scores, has_failures=failed.any()), None)
    names = enumerate(design.group_names)
    expected = {name: 1 - failed[design.group == code].mean() for code, name in names}
    assert system.compared == pytest.approx(expected)


def test_a_group_with_one_kind_of_pair_has_no_auc_of_its_own():
    design = Reference.load(DEV).design
    measured = measure(design, np.random.default_rng(0).random(len(design.group)))
    mated_only = np.where((design.group == 0) & ~design.positive, -1, design.group)
    aucs = replace(measured, design=replace(design, group=mated_only)).own_aucs()
    assert list(aucs) == list(design.group_names[1:])


@pytest.mark.parametrize(
    ("negatives", "target"),
    [([3000, 3000], 1e-3), ([3000, 300], 1e-2), ([3000, 10], 1e-3), ([29, 29], None)],
)
def test_the_usual_target_covers_two_groups_if_it_can(negatives, target):
    assert usual_target(negatives) == target


def test_groups_that_are_left_out_are_told_of():
    (warning,) = left_out_warnings(["a"], 1e-3)
    assert warning.code == "groups-left-out" and not left_out_warnings([], 1e-3)


def test_two_groups_have_a_spread():
    spread = accuracy_spread([0.9, None, 0.8])
    assert (spread.std, spread.ser) == pytest.approx((0.05, 2))


def test_what_one_person_cannot_supply_is_shared_among_the_others():
    assert _fair_shares(np.array([100, 2, 100, 100]), 32).tolist() == [10, 2, 10, 10]
