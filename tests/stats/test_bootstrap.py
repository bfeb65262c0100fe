"""The draws and the tallies behind the intervals, against loops over people and pairs."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest

from all_pairs import AllPairs, crowd, evaluated
from fairverify.metrics.matcher import Matcher
from fairverify.metrics.ranked import ShortTailError
from fairverify.metrics.sweep.every_pair import every_pair
from fairverify.metrics.sweep.population import Population
from fairverify.metrics.sweep.tail import find_tail
from fairverify.metrics.sweep.tiles import sweep_on_cpu
from fairverify.stats.bootstrap import Bootstrap
from fairverify.stats.tallies import Tally, count_by_person, tally

TARGETS = [0.02, 0.002]


def tally_by_person(names, trials):
    """Each group has the person of every trial, and of those that erred."""
    counts = ([np.bincount(some, minlength=2000) for some in group] for group in trials)
    return Tally.of(names, [count_by_person(*group) for group in counts])


def both(seed, room=50, people=50):
    """A system as the product ranks it, and its whole matrix."""
    vectors, person, groups = crowd(seed, people)
    names, group = np.unique(groups, return_inverse=True)
    population, works = Population(person, group, list(names), None), np.ones(len(person), bool)
    matcher = Matcher.of(vectors, np.arange(len(vectors)), None, False)
    tail = find_tail(matcher, population, works, TARGETS, None, room, sweep_on_cpu, float)
    return every_pair(matcher, population, works, *tail).ranked, AllPairs(vectors, person, groups)


def literal_fnmr(plain, times, parts, target):
    """Each pair is written out as often as its people were drawn."""
    first, second = (times[plain.people[end]].astype(int) for end in (plain.first, plain.second))
    cut, rates = -np.inf, []
    for part in parts:
        rows = part & ~plain.same
        scores = np.sort(np.repeat(plain.scores[rows], (first * second)[rows]))[::-1]
        cut = max([cut, *scores[int(round(target * len(scores), 9)) :][:1]])
    for part in parts:
        scores = np.repeat(plain.scores[part & plain.same], first[part & plain.same])
        rates.append(np.mean(scores <= cut) if len(scores) else 0)
    return max(rates)


@pytest.mark.parametrize("seed", range(3))
def test_each_draw_has_thresholds_of_its_own(seed):
    (ranked, plain), draws = both(seed), Bootstrap.of(50, seed, 20)
    for target, drawn in zip(
        TARGETS, draws.worst_fnmr(ranked, ranked.groups, TARGETS), strict=True
    ):
        groups = [plain.between(group.name, group.name) for group in ranked.groups]
        (overall,) = draws.worst_fnmr(ranked, [ranked.everyone], [target])
        for found, parts in ((drawn, groups), (overall, [True])):
            expected = [literal_fnmr(plain, times, parts, target) for times in draws.weights.T]
            assert found == pytest.approx(expected) and np.ptp(expected) > 0


def test_draws_that_run_past_the_tail_ask_for_more():
    ranked, _ = both(0, room=1, people=200)
    with pytest.raises(ShortTailError):
        Bootstrap.of(200, 0, 50).worst_fnmr(ranked, [ranked.everyone], [0.05])


def test_the_variance_of_false_matches_counts_each_couple_once():
    ranked, plain = both(1)
    cut = ranked.everyone.cut(0.02)
    found = tally(ranked.groups, "fmr", cut)
    for place, name in enumerate(found.names):
        rows = plain.between(name, name) & ~plain.same
        a, b, wrong = (
            *(plain.people[e[rows]] for e in (plain.first, plain.second)),
            plain.scores[rows] > cut,
        )
        residuals, people = wrong - wrong.mean(), sorted({*a, *b})
        own = {one: (a == one) | (b == one) for one in people}
        narrow = sum(residuals[own[i] & own[j]].sum() ** 2 for i, j in combinations(people, 2))
        wide = sum(residuals[one].sum() ** 2 / (1 - one.mean()) for one in own.values())
        assert (found.errors[place], found.pairs[place]) == (wrong.sum(), rows.sum())
        assert found.narrow[place] == pytest.approx(narrow)
        assert found.variance[place] == pytest.approx(max(wide - narrow, narrow))


def test_the_variance_of_misses():
    ranked, plain = both(2)
    cut = ranked.everyone.cut(0.02)
    owner, wrong = plain.people[plain.first[plain.same]], plain.scores[plain.same] <= cut
    own = [owner == one for one in set(owner)]
    variance = sum((wrong - wrong.mean())[one].sum() ** 2 / (1 - one.mean()) for one in own)
    assert tally([ranked.everyone], "fnmr", cut).variance == pytest.approx([variance])


def test_independent_trials_get_about_clopper_and_pearsons_interval():
    person = np.arange(2000)
    (found,) = tally_by_person(["a"], [(person, person[:40])]).intervals()
    assert found == pytest.approx(binomtest(40, 2000).proportion_ci(), 0.002)


def test_copies_of_a_photo_add_no_certainty():
    person = np.arange(200)
    once, often = (
        tally_by_person(["a"], [(person.repeat(n), person[:9].repeat(n))]).intervals()[0]
        for n in (1, 10)
    )
    assert often == pytest.approx(once)


def test_a_group_with_no_errors_borrows_the_others_design_effect():
    person = np.arange(100).repeat(10)
    _, clean = tally_by_person(
        ["a", "b"], [(person, person[:50]), (person, person[:0])]
    ).intervals()
    assert clean == (0, pytest.approx(binomtest(0, 100).proportion_ci().high, 0.1))


@pytest.mark.parametrize("rate", [0, 0.02, 0.4])
def test_one_persons_many_pairs_do_not_narrow_the_interval(rate):
    tried, wrong = np.full(60, 3), 1 * (np.arange(60) < 9)
    (others,) = Tally.of(["a"], [count_by_person(tried, wrong)]).intervals()
    count = count_by_person(np.append(tried, 500_000), np.append(wrong, rate * 500_000))
    (interval,) = Tally.of(["a"], [count]).intervals()
    assert interval.low <= min(others.low, rate + 1e-9) and interval.high >= max(others.high, rate)
    assert interval.high < 0.95 or rate > others.high


def test_one_person_in_most_non_mated_pairs_does_not_narrow_the_interval():
    vectors, people, _ = crowd(0, 60, 32)
    stranger = np.eye(32)[0] * 50 + np.random.default_rng(0).normal(size=(900, 32))
    vectors[:, 0] = -1  # so that no one is ever taken for the stranger
    points = [
        evaluated(rows, who, 0 * who, threshold=0.3).points.iloc[0]
        for rows, who in (
            (vectors, people),
            (np.vstack([vectors, stranger]), np.append(people, [60] * 900)),
        )
    ]
    assert points[1].fmr < points[0].fmr / 5 and points[1].fmr_high >= points[0].fmr_high


def test_a_system_with_failures_has_draws_of_its_own():
    ranked, draws = both(0)[0].everyone, Bootstrap.of(50, 0, 20)
    fewer = replace(ranked.without(np.arange(50) < 25), failed=1)
    assert (draws.negatives(ranked) > draws.negatives(fewer)).all()
