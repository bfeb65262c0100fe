"""Each test and bound against a slow version, on people with one pair each."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from fairverify.evaluation.differences import bias_difference_interval
from fairverify.metrics.cells import Cells
from fairverify.metrics.design import People
from fairverify.metrics.placements import Placements
from fairverify.metrics.ranked import ByStratum
from fairverify.stats.clusters import Clusters
from fairverify.stats.disparity import disparity_test, smallest_shifts
from fairverify.stats.influence import GroupMeans
from fairverify.stats.intervals import accuracy_interval, bias_uncertainty, noise_floor
from fairverify.stats.ratios import ErrorShares
from fairverify.stats.tallies import Tally, count_by_person


def independent(sizes):
    """Positive pairs in one stratum, each of a person of its own."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    person = np.arange(len(group))
    cells = Cells.of(True, person >= 0, group, 0 * group, 1)
    return Clusters(cells, People(person, person, len(person))), group


def sidak(p_value, tests):
    return 1 - (1 - p_value) ** tests


def contrast(values, own):
    """A group's excess over the mean, its variance, and all groups' sum of squares."""
    residuals, share = values - values.mean(), own.mean()
    squares = residuals**2 / (1 - 1 / len(values))
    variance = (1 - share) ** 2 * squares[own].sum() + share**2 * squares[~own].sum()
    return residuals[own].sum(), variance, squares.sum()


def literal_shift_p(values, own):
    excess, variance, squares = contrast(values, own)
    people = own.sum() * (1 - own.mean())
    blended = (people * variance + 10 * people * squares / len(values)) / (people + 10)
    return 2 * stats.norm.sf(abs(excess) / np.sqrt(blended))


def literal_error_p(wrong, own):
    _, variance, squares = contrast(wrong.astype(float), own)
    share, inside, outside = own.mean(), wrong[own].sum(), wrong[~own].sum()
    unclumped = (1 - share) ** 2 * inside + share**2 * outside
    unclumped = max(unclumped, wrong.sum() * share * (1 - share))
    clump = max(variance / unclumped, squares / wrong.sum())
    jeffreys = stats.beta(inside / clump + 0.5, outside / clump + 0.5)
    return 2 * min(jeffreys.cdf(share), jeffreys.sf(share))


@pytest.mark.parametrize(("sizes", "tests"), [((900, 300), 1), ((900, 500, 300, 40), 4)])
@pytest.mark.parametrize("seed", range(3))
def test_p_values_are_corrected_for_the_groups_both_tests_and_the_whole_family(sizes, tests, seed):
    (clusters, group), rng = independent(sizes), np.random.default_rng(seed)
    scores = rng.normal(size=len(group)) * np.where(group == 0, 1.3, 1) - 0.2 * (group == 1)
    values = -stats.norm.ppf((stats.rankdata(scores) - 0.5) / len(scores))
    is_tail, members = values > stats.norm.ppf(0.98), [group == g for g in range(len(sizes))]
    by_tail = [literal_error_p(is_tail, own) for own in members]
    by_shift = [literal_shift_p(values, own) for own in members]
    placements = Placements.of(np.append(group >= 0, False), np.append(scores, -9))
    verdict = disparity_test(clusters, placements, systems=1 + seed)
    families = 4 * (1 + seed)
    expected = [
        sidak(min(two), 2 * tests * families) for two in zip(by_tail, by_shift, strict=True)
    ]
    assert verdict.p_values == pytest.approx(expected)
    shifts = [values[own].mean() - values[~own].mean() for own in members]
    assert verdict.shifts == pytest.approx(shifts)
    for place, own in enumerate(members):
        surer = is_tail if by_tail[place] < by_shift[place] else values
        assert verdict.worse[place] == (surer[own].mean() > surer[~own].mean())


def test_a_group_of_one_person_is_not_tested_and_does_not_count_in_the_correction():
    clusters, group = independent((500, 300, 1))
    scores = np.random.default_rng(0).normal(size=len(group)) + 0.2 * group
    values = -stats.norm.ppf((stats.rankdata(scores) - 0.5) / len(scores))
    placements = Placements.of(np.append(group >= 0, False), np.append(scores, -9))
    expected = [sidak(literal_shift_p(values, group == g), 2 * 4) for g in (0, 1)]
    assert disparity_test(clusters, placements).p_values == pytest.approx([*expected, None])
    assert disparity_test(independent((500, 1))[0], placements).p_values == [None, None]


def test_the_smallest_shift_is_that_of_a_two_sample_test():
    level = 1 - 0.95 ** (1 / (2 * 3 * 4))  # two tests of three groups, in four families
    needed = stats.norm.isf(level / 2) + stats.norm.ppf(0.8)
    expected = [needed * np.sqrt(1 / size + 1 / (1000 - size)) for size in (600, 300, 100)]
    assert smallest_shifts(independent((600, 300, 100))[0]) == pytest.approx(expected)


def bounds(sizes, errors, copies=1):
    counts = [
        count_by_person(np.full(n, copies), copies * (np.arange(n) < k))
        for n, k in zip(sizes, errors, strict=True)
    ]
    tally = Tally.of(list(map(str, sizes)), counts)
    return ErrorShares.of(list(map(ByStratum, tally.errors[:, None], tally.pairs[:, None]))), tally


@pytest.mark.parametrize("copies", [1, 8])
def test_the_hidden_gap_is_the_most_that_any_group_could_have(copies):
    sizes, errors = np.array([6000, 3000, 1000]), [60, 20, 12]
    shares = [stats.binomtest(own, sum(errors)).proportion_ci() for own in errors]
    most = [
        (share.high / size) / ((1 - share.high) / (sizes.sum() - size))
        for share, size in zip(shares, sizes, strict=True)
    ]
    ratios, tally = bounds(sizes, errors, copies)
    assert max(most) > 2 * min(most)
    assert ratios.largest_hidden(tally.design_effects()) == pytest.approx(max(most), rel=0.005)
    expected = np.array(shares) / (sizes / sizes.sum())[:, None]
    assert np.array(ratios.intervals(tally.design_effects())) == pytest.approx(expected, rel=0.005)


def test_errors_that_are_all_in_one_group_or_in_none_bound_nothing():
    ratios, tally = bounds((500, 500), (9, 0))
    assert ratios.largest_hidden(tally.design_effects()) is None
    ratios, tally = bounds((500, 500), (0, 0), copies=3)
    effects = tally.design_effects()
    assert (ratios.largest_hidden(effects), ratios.intervals(effects)) == (None, [None, None])
    assert tally.intervals()[0] == pytest.approx(stats.binomtest(0, 500).proportion_ci())
    assert bounds((5, 500), (5, 3))[1].intervals()[0].high == 1


def group_means(rng, mean, people=(40, 12, 25, 60), base=0):
    """The last group's people move it little, as if it had drawn none of the troublesome ones."""
    influence = base + rng.normal(size=(30, 4)) * [0.002, 0.004, 0.002, 0.0002]
    return GroupMeans(np.array(mean), influence, np.array(people, float))


def guards(means):
    own = [sum(column**2) for column in means.influence.T]
    pooled = np.mean([variance * n for variance, n in zip(own, means.people, strict=True)])
    return [max(pooled / n - variance, 0) for variance, n in zip(own, means.people, strict=True)]


def apart(influence, first, second):
    return influence[:, first] - influence[:, second]


@pytest.mark.parametrize("seed", range(3))
def test_a_bias_interval_is_welchs_for_every_two_groups_with_sidaks_correction(seed):
    means = group_means(np.random.default_rng(seed), [0.9, 0.7, 0.85, 0.95])
    guard = guards(means)
    own = [sum(column**2) + more for column, more in zip(means.influence.T, guard, strict=True)]
    ends = {g: [(0, 0)] for g in range(4)}
    for g, other in permutations(range(4), 2):
        wobble = sum(own[k] ** 2 / (means.people[k] - 1) for k in (g, other))
        freedom = round((own[g] + own[other]) ** 2 / wobble, 1)
        error = np.sqrt(sum(apart(means.influence, g, other) ** 2) + guard[g] + guard[other])
        behind = means.mean[other] - means.mean[g]
        ends[g].append(stats.t.interval(0.95 ** (1 / 6), freedom, behind, error))
    gaps = np.array([np.max(ends[g], axis=0) for g in range(4)])
    found = bias_uncertainty(means, means.mean.max() - means.mean)
    assert np.array(found.gap) == pytest.approx(gaps)
    assert found.interval == pytest.approx(gaps.max(axis=0))
    for (low, high), gap in zip(found.discrimination, gaps, strict=True):
        assert low == pytest.approx(gap[0]) and high >= gap[1] - 1e-12


def test_the_noise_floor_of_two_groups_is_a_normal_quantile():
    influence = np.kron(np.eye(2), np.full((25, 1), 0.002))
    means = GroupMeans(np.array([0.9, 0.9]), influence, np.array([25.0, 25.0]))
    floor = noise_floor(means, np.random.default_rng(0))
    assert floor == pytest.approx(1.96 * 0.01 * np.sqrt(2), rel=0.03)


def test_accuracys_interval_is_normal_in_the_logit():
    logits = stats.norm.interval(0.95, np.log(99), 0.005 / (0.99 * 0.01))
    expected = stats.logistic.cdf(logits)
    assert accuracy_interval(0.99, np.array([0.003, -0.004])) == pytest.approx(expected)
    assert accuracy_interval(1, np.zeros(30)) == pytest.approx((0.9, 1))
    assert accuracy_interval(0, np.zeros(30)) == pytest.approx((0, 0.1))


def literal_lower_bound(a, b, alpha):
    squares = [
        sum(one**2) + sum(other**2) for one, other in zip(a.influence, b.influence, strict=True)
    ]
    carriers = sum(squares) ** 2 / sum(own**2 for own in squares)
    critical = stats.t.isf(alpha / 2 / 4, min(min(a.people) - 1, carriers))
    change, guard_a, guard_b = a.influence - b.influence, guards(a), guards(b)
    best, worst, found = a.mean.argmax(), a.mean.argmin(), []

    def guard(g):
        unlike = sum(change[:, g] ** 2) / sum(a.influence[:, g] ** 2 + b.influence[:, g] ** 2)
        return min(unlike, 1) * (guard_a[g] + guard_b[g])

    for g, other in permutations(range(4), 2):
        gap = b.mean[g] - b.mean[other]
        variance = sum(apart(change, g, other) ** 2) + guard(g) + guard(other)
        paired = a.mean[g] - a.mean[other] - gap - critical * np.sqrt(variance)
        variance = sum((apart(a.influence, best, worst) - apart(b.influence, g, other)) ** 2)
        variance += guard_a[best] + guard_a[worst] + guard_b[g] + guard_b[other]
        found.append(max(paired, np.ptp(a.mean) - gap - critical * np.sqrt(variance)))
    return min(found)


@pytest.mark.parametrize("people", [(40, 6, 25, 60), (400, 120, 250, 600)])
@pytest.mark.parametrize("other", [[0.9, 0.8, 0.85, 0.95], [0.7, 0.9, 0.95, 0.85]])
@pytest.mark.parametrize("are_alike", [False, True])
def test_a_difference_of_biases_takes_the_least_favourable_groups(other, people, are_alike):
    rng = np.random.default_rng(0)
    a = group_means(rng, [0.9, 0.7, 0.85, 0.95], people)
    b = group_means(rng, other, people, base=are_alike * a.influence)
    expected = literal_lower_bound(a, b, 0.05), -literal_lower_bound(b, a, 0.05)
    assert bias_difference_interval(a, b, 0.05) == pytest.approx(expected)


def test_a_group_of_one_person_leaves_a_bias_wholly_unknown():
    means = group_means(np.random.default_rng(0), [0.9, 0.7, 0.85, 0.95], (40, 1, 25, 60))
    assert bias_difference_interval(means, means, 0.05) == (-1, 1)
    assert bias_uncertainty(means, means.mean).interval == (0, 1)
    assert noise_floor(means, np.random.default_rng(0)) is None


def test_the_correlation_between_one_persons_pairs():
    rng, person = np.random.default_rng(0), np.arange(600).repeat(3)
    cells = Cells.of(True, person >= 0, person % 2, 0 * person, 1)
    clusters = Clusters(cells, People(person, person, 600))
    values = rng.normal(size=600)[person] + rng.normal(size=1800)
    own = (values - values.mean()).reshape(600, 3)
    products = [own[:, a] * own[:, b] for a, b in permutations(range(3), 2)]
    assert clusters.correlation(values) == pytest.approx(np.mean(products) / np.mean(own**2))
    assert clusters.weights(0.5) == pytest.approx(1 / 2)  # three such pairs tell as much as 1.5
    assert clusters.correlation(np.zeros(1800)) == 0


def test_groups_that_differ_only_in_their_conditions_get_their_conditions_rates():
    errors, pairs = np.array([[10, 200, 7], [30, 20, 0]]), np.array([[100, 400, 7], [300, 40, 0]])
    assert ErrorShares.of(list(map(ByStratum, errors, pairs))).ratios() == pytest.approx([1, 1])
