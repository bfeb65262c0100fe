"""A list's ranked pairs, and the small rules that error rates start from."""

from dataclasses import replace

import numpy as np
import pytest

from fairverify import Reference
from fairverify.metrics.folds import accuracy_spread
from fairverify.metrics.ranked import Decisions, rank_listed
from fairverify.metrics.rates import Curve
from fairverify.metrics.sampling import _fair_shares
from fairverify.metrics.scores import measure
from fairverify.stats.worst_group import usual_target
from support import DEV


def test_a_failed_comparison_is_in_the_fnmr_and_not_in_the_fmr():
    design, rng = Reference.load(DEV).design, np.random.default_rng(0)
    failed = rng.random(len(design.group)) < 0.3 * (design.group == 0)
    scores = np.where(failed, -1, rng.random(len(failed)))
    measured = measure(design, scores, has_failures=True)
    system, is_accepted = rank_listed(measured, None), scores > 0.8
    members = [design.group == code for code in range(len(system.groups))]
    for pairs, rows in zip([system.everyone, *system.groups], [scores < 2, *members], strict=True):
        fmr = is_accepted[rows & ~design.positive & ~failed].mean()
        far, frr = (
            is_accepted[rows & ~design.positive].mean(),
            np.mean(~is_accepted[rows & design.positive]),
        )
        assert (pairs.rate("fmr", 0.8), pairs.rate("fnmr", 0.8)) == (fmr, frr)
        assert system.decisions(pairs, 0.8) == Decisions(failed[rows].mean(), far, frr)
    level = np.searchsorted(measured.placements.values, 0.8)
    assert Curve.of(measured.placements).fmr[level] == system.everyone.rate("fmr", 0.8)
    assert rank_listed(measure(design, scores), None).decisions(system.everyone, 0.8) is None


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


def test_two_groups_have_a_spread():
    spread = accuracy_spread([0.9, None, 0.8])
    assert (spread.std, spread.ser) == pytest.approx((0.05, 2))


def test_what_one_person_cannot_supply_is_shared_among_the_others():
    assert _fair_shares(np.array([100, 2, 100, 100]), 32).tolist() == [10, 2, 10, 10]
