"""No other entry, and no harm done to a group, should win a team the prize."""

import json
import shutil
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fairverify
from fairverify.io.rules import PhaseRules
from fairverify.io.signature import fingerprint
from fairverify.io.template import write_pairs
from fairverify.metrics.design import Design, People
from fairverify.metrics.ranked import rank_listed
from fairverify.metrics.scores import measure
from fairverify.metrics.shapes import PerScore
from fairverify.scoring.submission import read_predictions
from fairverify.stats.bootstrap import Bootstrap
from fairverify_organizer.building.target import EveryGroup
from fairverify_organizer.leaderboard.results import Merit
from fairverify_organizer.leaderboard.standings import Rule
from support import DEV, EXAMPLE, compiled, edit, literal_auc, put, run_cli, run_json

HEADER = "team,accuracy,bias_positive,bias_negative,fact_sheet\n"
HONEST = "a,0.9990,0.0010,0.0030,yes\nb,0.9980,0.0020,0.0010,yes\n"
DECOYS = [f"d{n},0.9{n},0.0{n},0.001{n},SHEET\n" for n in range(1, 5)]


@pytest.fixture
def bar(tmp_path):
    return put(tmp_path / "bar.json", '{"accuracy": 0.8, "bias_positive": 1, "bias_negative": 1}')


@pytest.fixture
def rank_table(tmp_path, bar):
    return lambda rows, *options, **more: run_json(
        "rank", put(tmp_path / "t.csv", HEADER + rows), "--baseline", bar, *options, **more
    )


def column(ranking, key):
    return {row["team"]: row[key] for row in ranking["teams"] if row[key]}


def test_entries_without_a_fact_sheet_shift_nobody(rank_table):
    rows = HONEST + "".join(DECOYS).replace("SHEET", "no")
    ranking = rank_table(rows)
    assert column(ranking, "position") == {"a": 1, "b": 2}
    assert "no fact sheet" in column(ranking, "reasons")["d1"]
    assert column(rank_table(rows.replace("yes", "no")), "position")["b"] == 1  # none is in yet
    assert len(column(rank_table(HONEST.replace("yes", "no") + "junk,,,,yes\n"), "position")) == 2


def test_entries_that_decide_between_others_are_named(rank_table):
    def with_decoys(number):
        return rank_table(HONEST + "".join(DECOYS[:number]).replace("SHEET", "yes"))

    assert not with_decoys(0)["warnings"]
    assert column(with_decoys(2), "winners_without") == {"d1": ["a", "b"], "d2": ["a", "b"]}


def test_a_table_shows_near_copies(rank_table):
    ranking = rank_table("a,.997,.004,.003,\nb,.983,.001,.001,\nc,.99701,.00402,.003,\n")
    assert column(ranking, "near_copies") == {"a": ["c"], "c": ["a"]}
    assert "each pair's" in rank_table(HONEST, "--rule", "worst-group", status=2)["error"]
    assert "without --rule" in rank_table(HONEST, "--fmr", 0.1, status=2)["error"]


def literal_worst(rows, fmr):
    """Rows are (group, positive, score, weight). Every threshold is tried, loosest first."""

    def rate(group, positive, threshold):
        pairs = [(s, w) for g, p, s, w in rows if (g, p) == (group, positive)]
        wrong = sum(w for s, w in pairs if (s >= threshold) != positive)
        return Fraction(int(wrong), max(int(sum(w for _, w in pairs)), 1))

    groups = {g for g, *_ in rows if g >= 0}
    for threshold in (*sorted({s for _, _, s, _ in rows}), np.inf):
        if all(rate(g, False, threshold) <= Fraction(str(fmr)) for g in groups):
            return float(max(rate(g, True, threshold) for g in groups))


@pytest.mark.parametrize("seed", range(20))
def test_the_worst_group_against_every_threshold(seed):
    rng = np.random.default_rng(seed)
    group = rng.choice([-1, 0, 1, 2], 400, p=[0.1, 0.45, 0.4, 0.05])
    first, second = rng.integers(0, 40, (2, 400))
    second = np.where(rng.random(400) < 0.3, first, second)
    positive, fmr = first == second, float(rng.choice([0.05, 0.1, 0.29]))
    scores = (rng.normal(size=400) + 2 * positive + 0.3 * group).round(1)
    design = Design.of(positive, group.copy(), 0 * group, list("abc"), ["all"], 1)
    # The terms of a kit whose phase.json does not name small groups leave them out.
    rules = PhaseRules(rule="worst-group", small_groups=("counted", "left-out")[seed % 2])
    groups, measured = (
        EveryGroup(SimpleNamespace(design=design, rules=rules), fmr),
        measure(design, scores),
    )
    small = [g for g in range(3) if seed % 2 and ((group == g) & ~positive).sum() * fmr < 3 - 1e-9]
    assert groups.left_out == ["abc"[g] for g in small]
    group[np.isin(group, small)] = -1

    def literal(weights):
        return literal_worst(list(zip(group, positive, scores, weights, strict=True)), fmr)

    assert groups.worst(measured).fnmr == literal(np.ones(400))
    members = [group == g for g in range(3) if g not in small and positive[group == g].any()]
    aucs = [literal_auc(scores[rows & positive], scores[rows & ~positive]) for rows in members]
    assert groups.mean_auc(measured) == pytest.approx(float(sum(aucs) / len(aucs)))
    draws = Bootstrap.of(40, seed, 3)
    ranked = rank_listed(measured, People(first, second, 40))
    held = [pairs for pairs in ranked.groups if pairs.name in groups.names]
    weights = draws.weights.T.astype(int)
    for weight, fnmr in zip(weights, draws.worst_fnmr(ranked, held, [fmr])[0], strict=True):
        assert fnmr == pytest.approx(literal(weight[first] * np.where(positive, 1, weight[second])))


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    """Simulated: `sound` is worse for one group, and `level` makes the others as badly off."""
    folder, reference = tmp_path_factory.mktemp("teams"), fairverify.Reference.load(DEV)
    design, rng = reference.design, np.random.default_rng(0)
    noise = rng.normal(size=(3, len(reference)))
    sound = 4 * design.positive + noise[0] * np.where(design.group == 3, 1.7, 1)
    level = sound + noise[1] * np.where(design.group == 3, 0, 1.37)
    for name, scores in {"sound": sound, "level": level}.items():
        write_pairs(folder / f"{name}.csv", reference.template, scores)
    return folder


def test_levelling_down_is_flagged_or_loses(teams, bar, tmp_path, browse):
    command = ["rank", teams, "--reference", DEV, "--baseline", bar]
    ranking = run_json(*command, "--report", tmp_path / "r.html")
    assert column(ranking, "position") == {"level": 1, "sound": 2}
    assert column(ranking, "worse_for_every_group_than") == {"level": ["sound"]}
    assert "clearly worse than sound" in browse(tmp_path / "r.html").inner_text(".finding")
    ranking = run_json(*command, "--rule", "worst-group", "--fmr", 0.05, "--paper", tmp_path / "p")
    assert column(ranking, "position") == {"sound": 1, "level": 2}
    assert (ranking["rule"], ranking["teams"][0]["worst_group"]) == ("worst-group", "female, dark")
    assert ranking["teams"][0]["chance_first"] > 0.5 and not column(ranking, "near_copies")
    assert "Worst-group FNMR" in compiled(tmp_path / "p")
    edit(bar, '"bias_positive": 1', '"bias_positive": 0')
    assert "bias_positive is not below" in str(run_json(*command)["teams"])
    assert "is not below" not in str(run_json(*command, "--rule", "worst-group")["teams"])


def test_a_truly_fairer_leader_is_not_flagged(teams, bar, tmp_path):
    table, reference = pd.read_csv(teams / "sound.csv"), fairverify.Reference.load(DEV)
    shifted = table.SCORE + 1.5 * (reference.design.group == 3)
    put(tmp_path / "t/shifted.csv", table.assign(SCORE=shifted).to_csv(index=False))
    put(tmp_path / "t/floored.csv", table.assign(SCORE=table.SCORE.clip(0.5)).to_csv(index=False))
    shutil.copy(teams / "sound.csv", tmp_path / "t")
    ranking = run_json("rank", tmp_path / "t", "--reference", DEV, "--baseline", bar)
    assert "sound" not in column(ranking, "worse_for_every_group_than")
    assert sorted(column(ranking, "near_copies")["sound"]) == ["floored", "shifted"]
    assert ranking["warning_codes"].count("near-copies") == 1


def test_groups_too_small_for_the_target_count_unless_a_kits_terms_say_not(teams, bar, tmp_path):
    command = ["rank", teams, "--reference", DEV, "--baseline", bar, "--rule", "worst-group"]
    assert run_json(*command)["fmr"] == 0.01
    ranking = run_json(*command, "--fmr", 0.001)
    assert "target-too-strict" in ranking["warning_codes"] and not ranking["groups_left_out"]
    shutil.copytree(DEV, tmp_path / "kit")
    (tmp_path / "kit/phase.json").write_text('{"format": 1, "rule": "worst-group", "fmr": 0.001}')
    earlier = ["rank", teams, "--reference", tmp_path / "kit", "--baseline", bar]
    without = run_json(*earlier)
    assert "female, dark" in without["groups_left_out"]
    assert column(without, "worst_fnmr")["sound"] < column(ranking, "worst_fnmr")["sound"]
    assert "says nothing of" in run_cli(*earlier).stdout
    assert "higher --fmr" in run_json(*command, "--fmr", 1e-5, status=2)["error"]


def test_a_kits_rule_holds(photo_kit, bar, submission, tmp_path):
    source, kit = photo_kit.parent, tmp_path / "kit"
    options = [
        "--split",
        "50/25/25",
        "--reserve",
        0,
        "--seed",
        1,
        "--rule",
        "worst-group",
        "--out",
        kit,
    ]
    built = run_json("build", source / "labels/annotations.csv", *options)
    assert built["fmr"] == 0.01 and "hardly tells strong models apart" in str(built["warnings"])
    for page in ("pages/terms.md", "pages/evaluation.md", "starting_kit/README.md"):
        text = (kit / page).read_text()
        assert "worst-group FNMR" in text and "above 0.01" in text and "mean rank" not in text
        assert "biases below" not in text
    run_cli("bundle", kit, "--out", tmp_path / "b.zip")
    fairverify.pack(submission, kit / "starting_kit/template_test.csv", tmp_path / "entry.zip")
    run_cli("rehearse", tmp_path / "b.zip", tmp_path / "entry.zip", "--phase", "test")
    test = ["--reference", kit / "reference_data/test"]
    put(tmp_path / "teams/a.csv", submission.read_text())
    command = ["rank", tmp_path / "teams", *test, "--baseline", bar]
    ranking = run_json(*command)
    assert (ranking["rule"], ranking["fmr"]) == ("worst-group", 0.01)
    for other in (["--rule", "2020"], ["--fmr", 0.1]):
        assert "terms rank by" in run_json(*command, *other, status=2)["error"]
    inputs = ["--submission", submission, "--images", photo_kit / "images/test", "--no-sandbox"]
    record = run_json("verify", EXAMPLE, *inputs, *test, "--no-probe", "--out", tmp_path / "v")
    assert record["rerun"]["worst_group"] == {
        "fmr": 0.01,
        "fnmr": ranking["teams"][0]["worst_fnmr"],
    }
    edit(kit / "reference_data/test/phase.json", "0.01", "2")
    assert '"fmr" must be a rate' in run_json(*command, status=2)["error"]


def test_a_record_alone_gives_the_reruns_worst_group(teams, bar, tmp_path, verify):
    record = verify("--no-probe", "--no-sandbox", status=0)
    reference = fairverify.Reference.load(DEV)
    scores = read_predictions(teams / "sound.csv", reference.template).scores
    record["submission"]["fingerprint"] = fingerprint(scores)
    record["reference"]["signature"] = reference.signature
    for part, fnmr in (("submission", 0.1), ("rerun", 0.6)):
        record[part]["worst_group"] = {"fmr": 0.05, "fnmr": fnmr}
    record["agreement"]["identical"] = 0.99
    command = ["rank", teams, "--reference", DEV, "--baseline", bar, "--rule", "worst-group"]
    command += ["--verifications", put(tmp_path / "v.json", json.dumps(record))]
    row = run_json(*command, "--fmr", 0.05)["teams"][0]
    uploaded = column(run_json(*command[:-2], "--fmr", 0.05), "worst_fnmr")["sound"]
    assert (row["team"], row["worst_fnmr"]) == ("sound", pytest.approx(uploaded + 0.5))
    assert "no re-run at this FMR" in str(column(run_json(*command, "--fmr", 0.1), "reasons"))


def test_the_groups_own_aucs_break_a_tie():
    figures = {"a": (0.1, 0.9), "b": (0.1, 0.95), "c": (0.2, 0.99), "d": (0.1, 0.95)}
    scores = {team: Merit(PerScore(1, 0, 0), *merit) for team, merit in figures.items()}
    assert Rule("dense", 0.001).positions(scores) == {"b": 1, "d": 1, "a": 3, "c": 4}
