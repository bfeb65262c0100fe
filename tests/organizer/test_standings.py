"""Who wins, and what the organizer is warned of, from scores in memory."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fairverify.io.baseline import Baseline
from fairverify.metrics.design import Design
from fairverify.metrics.shapes import PerScore
from fairverify.stats.influence import GroupMeans
from fairverify_organizer.leaderboard import tables
from fairverify_organizer.leaderboard.folders import find_submissions
from fairverify_organizer.leaderboard.measuring import take_rerun
from fairverify_organizer.leaderboard.observations import (
    Sketcher,
    near_copies,
    too_close,
    with_history,
    with_pivots,
    worst_groups,
)
from fairverify_organizer.leaderboard.receipts import Receipt, out_of_order
from fairverify_organizer.leaderboard.results import (
    Admitted,
    BeforeErratum,
    Contender,
    Merit,
    Sensitivity,
)
from fairverify_organizer.leaderboard.standings import Rule, rank_entries, winners
from fairverify_organizer.verification.records import Submitted, WorstFnmr
from support import DEV, SAMPLE, put, run_cli, run_json

BAR, RULE = Baseline(PerScore(0.8, 0.5, 0.5)), Rule("dense")
IN_ORDER = {"z": (0.99, 0.01, 0.01), "y": (0.98, 0.02, 0.02), "x": (0.97, 0.03, 0.03)}
# By themselves a beats b, two ranks to one. The decoy's last bias lies between theirs.
CLOSE = {"b": (0.998, 0.002, 0.001), "a": (0.999, 0.001, 0.003), "decoy": (0.91, 0.01, 0.0015)}


def entries(field):
    return [Contender(team, Merit(PerScore(*row)), fact_sheet=True) for team, row in field.items()]


def record(verdict="reproduced", probe="independent", **more):
    known = {"path": Path("v.json"), "verdict": verdict, "probe": probe, "is_exact": False}
    return SimpleNamespace(**known | more)


def ranked(field, bar=BAR, rule=RULE, **records):
    for entry in (contenders := entries(field)):
        if given := records.get(entry.team, record()):
            entry.take_record(given)
    return rank_entries(contenders, bar, rule, 0)


def submitted(scores, worst_group=None):
    return Submitted("", "", scores, "", worst_group)


def column(rows, name):
    return {row.team: getattr(row, name) for row in rows}


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ({}, ["z"]),
        ({"z": None}, ["y"]),
        ({"z": record("differs")}, ["y"]),
        ({"z": record("timeout")}, ["y"]),
        ({"z": record(probe="rescaled")}, ["z"]),
        ({"z": record(probe=None)}, ["z"]),
        ({"z": record(probe="dependent"), "y": record(probe="random")}, ["x"]),
        (dict.fromkeys("xyz", record(probe="failed")), []),
    ],
)
def test_the_prize_goes_to_the_best_team_that_can_have_it(records, expected):
    rows = ranked(IN_ORDER, **records)
    assert [row.team for row in rows if row.position == 1] == winners(rows) == expected


def test_a_prize_needs_a_baseline_and_both_biases_below_it():
    field = {
        "z": (0.99, 0.5, 0.01),
        "y": (0.98, 0.6, 0.02),
        "x": (0.97, 0.4, 0.4),
        "w": (0.6, 0, 0),
    }
    assert winners(ranked(field)) == ["x"]
    rows = ranked(field, bar=None)
    assert (winners(rows), column(rows, "position")["w"]) == ([], None)


@pytest.mark.parametrize("score", range(3))
@pytest.mark.parametrize(("gain", "expected"), [(1e-10, ["b"]), (3e-12, ["a", "b"])])
def test_leaders_are_compared_at_ten_decimals(score, gain, expected):
    same = np.array([0.99, 0.01, 0.01])
    better = same + gain * np.eye(3)[score] * [1, -1, -1]
    assert sorted(winners(ranked({"a": same, "b": better}))) == expected


def test_worst_group_rates_are_compared_at_ten_decimals():
    rates = {"a": 0.1 + 1e-10, "b": 0.1, "c": 0.1 + 3e-12}
    merits = {team: Merit(PerScore(1, 0, 0), rate, 0.9) for team, rate in rates.items()}
    assert Rule("dense", 0.001).positions(merits) == {"a": 3, "b": 1, "c": 1}


def test_an_entry_that_decides_between_others_is_named():
    rows = with_pivots(ranked(CLOSE), RULE)
    assert column(rows, "winners_without") == {"a": None, "b": None, "decoy": ["a"]}
    assert not any(row.winners_without for row in with_pivots(ranked(IN_ORDER), RULE))


@pytest.mark.parametrize("failed", [record("differs"), record(probe="dependent"), None])
def test_an_entry_that_has_not_passed_decides_nothing(failed):
    assert sorted(winners(ranked(CLOSE))) == ["a", "b"]
    assert column(ranked(CLOSE, decoy=failed), "position") == {"a": 1, "b": 2, "decoy": None}


def test_until_an_entry_passes_only_those_that_fail_are_out():
    rows = ranked(IN_ORDER, z=record("crashed"), y=None, x=None)
    assert (column(rows, "position"), winners(rows)) == ({"y": 1, "x": 2, "z": None}, [])


def test_a_shortlist_needs_no_verification_and_has_no_winner():
    rows = ranked(IN_ORDER, rule=Rule("dense", shortlist=True), z=None, y=record("differs"))
    assert (column(rows, "position"), winners(rows)) == ({"z": 1, "x": 2, "y": None}, [])
    field = entries(IN_ORDER)
    field[0].fact_sheet = False
    assert rank_entries(field, BAR, Rule("dense", shortlist=True), 0)[0].team == "z"


@pytest.mark.parametrize(("verdict", "accuracy"), [("reproduced", 0.975), ("differs", 0.99)])
def test_a_reruns_changes_are_added_to_todays_scores(verdict, accuracy):
    """The record is from before an amendment, when every score was another."""
    then, rerun = PerScore(0.5, 0.2, 0.2), PerScore(0.485, 0.215, 0.7)
    entry = entries(IN_ORDER)[0]
    take_rerun(
        entry, record(verdict, submission=submitted(then), rerun=submitted(rerun)), None, RULE
    )
    assert entry.scores.accuracy == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("change", "is_exact", "position"),
    [
        (WorstFnmr(0.01, 0.15), False, 2),
        (WorstFnmr(0.01, 0.05), False, 1),
        (WorstFnmr(0.001, 0.05), False, None),
        (None, True, 1),
    ],
)
def test_a_rerun_under_the_worst_group_rule(change, is_exact, position):
    rule, scores = Rule("dense", 0.01), PerScore(0.9, 0, 0)
    field = [Contender(t, Merit(scores, rate, 1)) for t, rate in (("z", 0.1), ("y", 0.2))]
    before, after = submitted(scores, change and replace(change, fnmr=0)), submitted(scores, change)
    take_rerun(field[0], record(submission=before, rerun=after, is_exact=is_exact), None, rule)
    rows = rank_entries(field, BAR, rule, 0)
    assert column(rows, "position")["z"] == position


def test_positions_before_an_erratum_follow_the_baseline_of_that_time():
    field = entries(IN_ORDER)
    for entry, accuracy in zip(field, (0.85, 0.95, None), strict=True):
        entry.earlier = [accuracy and Merit(PerScore(accuracy, 0.1, 0.1))] * 2
    states = [SimpleNamespace(baseline=Baseline(PerScore(bar, 1, 1))) for bar in (0.8, 0.9)]
    rows = with_history(ranked(IN_ORDER), field, set(IN_ORDER), states, RULE)
    positions = {row.team: [state.position for state in row.before_errata] for row in rows}
    assert positions == {"z": [2, None], "y": [1, 1], "x": [None, None]}


def test_the_chance_of_being_first():
    """Only accuracy differs. z leads y by one standard error of their difference."""
    sides = [GroupMeans(np.array([0.9, 0.9]), np.zeros((2, 2)), np.array([9, 9]))] * 2
    field = entries({"z": (0.95, 0, 0), "y": (0.94, 0, 0), "x": (0.85, 0, 0)})
    for entry, moves in zip(field, ([0.01, 0.02], [0, 0.02], [0, 0.02]), strict=True):
        entry.sensitivity = Sensitivity(np.array(moves), sides)
    rows = rank_entries(field, BAR, RULE, 0)
    assert column(rows, "chance_first") == pytest.approx({"z": 0.841, "y": 0.159, "x": 0}, abs=0.02)
    assert column(rows, "rank_interval") == {"z": (1, 2), "y": (1, 2), "x": (3, 3)}
    assert too_close(rows) == ["z", "y"] and too_close([rows[0], rows[2]]) == []
    assert rows[1].position_shares == pytest.approx([0.159, 0.841, 0], abs=0.02)
    twins = [field[0], replace(field[0], team="twin")]
    assert [row.chance_first for row in rank_entries(twins, BAR, RULE, 0)] == [0.5, 0.5]
    field[2].sensitivity = None
    assert not any(row.rank_interval for row in rank_entries(field, BAR, RULE, 0))


def test_a_bias_that_may_be_all_noise_is_not_held_against_a_team():
    """y's bias is the larger, but noise alone gives as much. z's is certain."""
    field = entries({"z": (0.9, 0.01, 0), "y": (0.9, 0.03, 0)})
    steady = GroupMeans(np.array([0.9, 0.9]), np.zeros((2, 2)), np.array([9, 9]))
    for entry, noise in zip(field, (0, 10), strict=True):
        noisy = replace(steady, mean=[0, entry.scores.bias_positive], influence=noise * np.eye(2))
        entry.sensitivity = Sensitivity(np.zeros(2), [noisy, steady])
    # In half of the second kind of draws, its noise is taken off.
    assert rank_entries(field, BAR, RULE, 0)[1].chance_first == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(("accuracy", "is_copy"), [(0.99901, True), (0.9991, False)])
def test_near_copies_are_judged_by_what_accuracy_lacks(accuracy, is_copy):
    assert (
        bool(near_copies(entries({"a": (0.999, 0.1, 0.1), "b": (accuracy, 0.1, 0.1)}))) == is_copy
    )


def test_the_groups_that_most_entries_treat_worst():
    cells = SimpleNamespace(name="positive", groups=[0, 1, 2])
    reference = SimpleNamespace(design=SimpleNamespace(sides=[cells], group_names="abc"))
    means = [[0.9, 0.8, 0.7], [0.9, 0.6, 0.7], [0.9, 0.9, 0.8], [0.5, 0.5, 0.5]]
    groups = worst_groups([Contender("", group_means=[np.array(row)]) for row in means], reference)
    assert [(row.group, row.worst_in) for row in groups] == [("c", 2), ("b", 1), ("a", 0)]
    assert [row.median_shortfall for row in groups] == pytest.approx([0.15, 0.05, 0])


def test_only_like_pairs_of_both_kinds_show_a_copy():
    """A shift by group or by label leaves like pairs in their order."""
    rng = np.random.default_rng(0)
    group, positive = rng.integers(0, 400, 2000), rng.random(2000) < 0.5
    sketcher = Sketcher(Design.of(positive, group, 0 * group, [""] * 400, ["all"], 1))
    scores = rng.normal(size=2000)

    def is_copy(other):
        sketches = {"a": sketcher.sketch(scores), "b": sketcher.sketch(other)}
        return bool(
            near_copies([Contender(t, sketch=s, fingerprint=t) for t, s in sketches.items()])
        )

    assert is_copy(scores + 9 * positive + 5 * rng.normal(size=400)[group])
    for side in (positive, ~positive):
        assert not is_copy(np.where(side, rng.normal(size=2000), scores))


def test_a_team_that_is_out_had_no_position_before_an_erratum_either():
    field = entries(IN_ORDER)
    for entry in field:
        entry.earlier = [entry.merit]
    rows = with_history(ranked(IN_ORDER), field, {"x", "y"}, [SimpleNamespace(baseline=BAR)], RULE)
    assert [row.before_errata[0].position for row in rows] == [None, 1, 2]


def test_the_organizers_own_files_hide_no_team(tmp_path):
    ours = put(tmp_path / "a.csv", "")
    for name in ("b/fact_sheet.md", "b/1.zip", "c - 1 output.zip", "d.zip"):
        put(tmp_path / name, "")
    teams, others = find_submissions(tmp_path, {ours.resolve()})
    assert (teams, others) == ({"b": [tmp_path / "b/1.zip"], "d": [tmp_path / "d.zip"]}, [])


def test_a_false_date_is_found_in_a_list_in_any_order():
    days = {3: 2, 1: 1, 4: 6, 2: 5}
    receipts = [Receipt(number, day=date(2027, 1, day)) for number, day in days.items()]
    assert list(out_of_order(receipts)) == [3]


@pytest.mark.parametrize("rule", ["2020", "worst-group"])
def test_the_text_gives_the_figures_that_decide(rule, tmp_path):
    for team in "ab":
        put(tmp_path / f"{team}.zip", SAMPLE.read_bytes())
    options = ["--rule", rule, *(["--fmr", 0.05] if rule == "worst-group" else [])]
    command = ["rank", tmp_path, "--reference", DEV, *options]
    first, text = run_json(*command)["teams"][0], run_cli(*command).stdout
    assert "too small to tell a and b apart" in text
    assert rule == "2020" or f"{first['worst_fnmr']:.3%}" in text
    assert "late entries count" not in text
    assert "late entries count" in run_cli(*command, "--deadline", "none").stdout


def test_what_an_erratum_moved_is_now_less_then():
    (row,) = ranked({"z": (0.99, 0.01, 0.01)})
    row = replace(row, before_errata=[BeforeErratum(2, PerScore(0.98, 0.03, 0.01))])
    table = tables.moves([row])
    assert table.header[1] == "Before erratum 1"
    assert table.rows == [["z", "2", "1", "+0.0100000", "-0.0200000", "+0.0000000"]]
    assert tables.csv_row(row, Admitted(None, None, [], []))["position_before_errata"] == 2
