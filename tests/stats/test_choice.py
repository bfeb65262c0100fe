"""Which system is chosen, how sure that is, and what the words and the first table say."""

import re

import numpy as np
import pytest

from all_pairs import crowd, evaluated
from fairverify import FairverifyError
from fairverify.stats.choice import Estimate, Merits, choose
from support import sentences, with_a_small_group

RNG = np.random.default_rng(0)
SHARED_LUCK = RNG.normal(0, 0.03, 20_000)  # what the people drawn do to every system


def merits(worst, overall=0.1, spread=0.01):
    """A difference between two of these has a standard error of `spread`."""
    own = RNG.normal(0, spread / np.sqrt(2), (2, len(SHARED_LUCK))) + SHARED_LUCK
    by_worst = Estimate(worst, worst + own[0])
    return Merits(by_worst, by_worst, Estimate(overall, overall + own[1]))


@pytest.mark.parametrize(("systems", "z"), [(2, 2.241), (3, 2.638), (5, 3.023)])
def test_the_intervals_are_paired_and_hold_for_every_difference(systems, z):
    choice = choose({f"s{n}": merits(0.5 - 0.025 * n) for n in range(systems)}, 0.001)
    assert choice.best == f"s{systems - 1}"
    assert [own.name for own in choice.against] == [f"s{n}" for n in range(systems - 2, -1, -1)]
    for place, own in enumerate(choice.against, 1):
        assert own.difference == pytest.approx(0.025 * place)
        assert own.interval == pytest.approx(0.025 * place + z * np.array([-0.01, 0.01]), abs=1e-3)
        assert own.clear == (2.5 * place > z)


@pytest.mark.parametrize(
    ("other", "overall_best", "rivals"),
    [
        ((0.21, 0.11), "a", ["b"]),
        ((0.3, 0.11), "a", []),
        ((0.21, 0.2), "a", []),  # the overall FNMR settles it
        ((0.22, 0.01), "b", ["b"]),
        ((0.3, 0.01), "b", []),  # the worst group decides
        ((0.2, 0.11), "a", ["b"]),  # a tie goes by the overall FNMR
    ],
)
def test_who_remains_a_rival(other, overall_best, rivals):
    choice = choose({"b": merits(*other), "a": merits(0.2, 0.1)}, 0.001)
    assert (choice.best, choice.overall.best, choice.rivals) == ("a", overall_best, rivals)


def test_a_lead_that_luck_could_give_decides_nothing():
    choice = choose({"a": merits(0.2, 0.1), "b": merits(0.21, 0.01)}, 0.001)
    assert (choice.best, choice.rivals, choice.against[0].clear) == ("b", [], False)
    assert choice.against[0].difference == pytest.approx(-0.01)


def test_what_a_small_group_may_hide_widens_a_difference_and_undoes_no_clear_one():
    def unsure(value):
        plain = merits(value)
        return plain._replace(worst=plain.worst._replace(ceiling=0.9))

    far, near = (choose({"a": unsure(0.2), "b": unsure(v)}, 0.001).against[0] for v in (0.3, 0.22))
    assert far.clear and far.interval == pytest.approx((0.078, 0.7), abs=1e-3)
    assert near.interval == pytest.approx((-0.68, 0.7))


def test_a_small_groups_luck_hides_no_harm_to_a_larger_one():
    fair, skewed = merits(0.2, 0.1, spread=0.1), merits(0.25, 0.01, spread=0.1)
    assert choose({"fair": fair, "skewed": skewed}, 0.001).best == "skewed"
    fair, skewed = (m._replace(of_larger=merits(v).worst) for m, v in ((fair, 0.1), (skewed, 0.25)))
    assert choose({"fair": fair, "skewed": skewed}, 0.001).best == "fair"


@pytest.fixture(scope="module")
def field():
    """`skewed` is the sharpest, but strangers of one of its groups look alike."""
    vectors, people, groups = crowd(0, 400, 24, 0.55, (0.5, 0.35, 0.15))
    noisy = vectors + np.random.default_rng(1).normal(0, 0.45, vectors.shape)
    skewed = vectors + 14 * np.eye(24)[1] * (groups == "b")[:, None]
    return {"noisy": noisy, "skewed": skewed, "plain": vectors}, people, groups


def test_the_first_screen_leads_to_the_best(field):
    found = evaluated(*field)
    assert found.best == "plain" and found.finding.startswith("Choose plain: with every group held")
    assert re.search(r"Clearly worse on that: noisy \(.*\) and skewed", found.finding)
    assert sentences(found.finding) <= 5 and len(str(found).splitlines()) <= 24
    assert re.findall(r"^(\w+)  +\d", str(found), re.M) == ["plain", "noisy", "skewed"]
    worst = found.every_group.query("target == 0.001").set_index("system").worst_fnmr
    margins = found.choice.query("measure == 'Worst-group FNMR'").set_index("system")
    assert margins.difference.to_dict() == (worst.drop("plain") - worst.plain).to_dict()
    assert (margins.difference_low > 0).all()


def test_the_order_of_the_systems_changes_nothing(field):
    systems, *labels = field
    backwards = evaluated(dict(reversed(systems.items())), *labels)
    assert backwards.to_dict()["choice"] == evaluated(*field).to_dict()["choice"]


def test_the_choice_is_made_at_the_first_target(field):
    found = evaluated(*field, fmr=[0.01, 0.001]).to_dict()
    assert found["choice"]["target"] == 0.01
    assert all(s["worst_fnmr"] == s["every_group"][0]["worst_fnmr"] for s in found["systems"])


def test_equals_are_not_told_apart(field):
    vectors, rng = field[0]["plain"], np.random.default_rng(2)
    twins = {name: vectors + rng.normal(0, 0.1, vectors.shape) for name in "ab"}
    found = evaluated(twins, *field[1:])
    assert "comes out best, but is not clearly better than" in found.finding
    assert "cannot be told apart" in found.finding and not found.choice.clear.any()


def test_one_system_given_twice(field):
    found = evaluated(dict.fromkeys("ab", field[0]["plain"]), *field[1:])
    assert not found.choice.clear.any()
    assert any("one system given twice" in text for text in found.warnings)


def test_photos_that_fail_count_against_a_system(field):
    vectors, people, groups = field[0]["noisy"], *field[1:]
    shy = np.where(
        (np.arange(len(vectors)) % 5 == 0)[:, None] & (groups == "c")[:, None], np.nan, vectors
    )
    found = evaluated({"shy": shy, "whole": vectors}, people, groups)
    assert found.best == "whole"
    assert found.failures.query("images > 0")[["system", "group"]].values.tolist() == [["shy", "c"]]
    assert any(text.startswith("shy: No face") for text in found.warnings)


def test_too_few_pairs_to_choose():
    vectors, people, groups = crowd(0, 20)
    with pytest.raises(FairverifyError, match="Give a higher --fmr first, or add people"):
        evaluated({"a": vectors, "b": -vectors}, people, groups, fmr=1e-4)


def test_a_third_systems_lead_overall_settles_nothing():
    choice = choose({"a": merits(0.2, 0.1), "b": merits(0.21, 0.1), "c": merits(0.5, 0.01)}, 0.001)
    assert choice.rivals == ["b"]


def test_harm_to_a_small_group_decides():
    (sharp, blunt), people, groups = with_a_small_group([(0.9, 0.5), (0.6, 0.6)])
    found = evaluated({"sharp": sharp, "blunt": blunt}, people, groups)
    assert found.finding.startswith("Choose blunt") and found.every_group.worst_group[0] == "c"


@pytest.mark.parametrize("people_in_it", [4, 15])
def test_a_small_group_that_is_all_accepted_or_all_rejected_decides(field, people_in_it):
    vectors, people = field[0]["plain"], field[1]
    few = np.flatnonzero(np.bincount(people) > 1)[:people_in_it]
    groups = np.where(is_small := np.isin(people, few), "d", field[2])
    for harmed in (vectors + 30 * np.eye(24)[2], np.nan):
        systems = {"harmful": np.where(is_small[:, None], harmed, vectors), "plain": vectors}
        systems["plain"] = vectors + np.random.default_rng(0).normal(0, 0.25, vectors.shape)
        found = evaluated(systems, people, groups)
        assert found.best == "plain" and found.every_group.worst_fnmr[0] > 0.9


def test_no_misses_is_not_a_certain_zero():
    found = evaluated(*crowd(0, 200, 64, 0.05)).every_group.iloc[0]
    assert found.worst_fnmr == 0 and found.worst_fnmr_high > 0.02
