"""What `rank` leaves out, and what it says when it cannot tell."""

import json

import pandas as pd
import pytest

from fairverify_organizer.leaderboard import folders
from support import DEV, MARKUP, ROOT, SAMPLE, compiled, edit, put, run_cli, run_json, unflagged

STORED = ROOT / "tests/promises/7017a11"
TEST = ["--reference", STORED / "kit/reference_data/test"]
ENTRY = (STORED / "teams/ours.csv").read_text()
SENT = [
    (1, "ann", "2027-04-29T10:00:00Z", "Finished", "Test"),
    (2, "ann", "2027-04-30T10:00:00Z", "Cancelled", "Test"),
    (3, "bob", "2027-04-30T11:00:00Z", "Finished", "Development"),
    (4, "cy", "2027-04-30T12:00:00.9Z", "Finished", "Test"),
    (5, "di", "2027-04-30T08:00:01-04:00", "Finished", "Test"),
    (6, "ed", "2027-04-28T00:00:00Z", "Finished", "Test"),
]
NOON = ["--deadline", "2027-04-30 12:00"]


@pytest.fixture
def rank(tmp_path):
    for number, team, time, _, phase in SENT:
        name = f"{number}_{team}_PhaseId{7 + (phase == 'Test')}_{time[:10]}:00-00_e.csv"
        put(tmp_path / "downloads" / name, ENTRY)
    rows = "".join(f"{n},e.zip,{','.join(rest)}\n" for n, *rest in SENT)
    put(tmp_path / "list.csv", f"Submission ID,File Name,Owner,Created When,Status,Phase\n{rows}")
    return lambda *options, **more: run_json(
        "rank", tmp_path / "downloads", *TEST, *options, **more
    )


def left_out(ranking):
    return {row["id"]: row["kind"] for row in ranking["left_out"]}


def test_late_cancelled_and_elsewhere(rank, tmp_path):
    ranking = rank(*NOON, "--submissions", tmp_path / "list.csv")
    assert left_out(ranking) == {2: "cancelled", 3: "other phase", 5: "late"}
    rows = {row["team"]: row for row in ranking["teams"]}
    assert rows["ann"]["submission"].startswith("1_") and "late: " in rows["di"]["reasons"][0]
    assert "One date is false" in rows["ed"]["notes"][0]
    (tmp_path / "list.csv").rename(tmp_path / "downloads/submissions.csv")
    assert left_out(rank(*NOON, "--last-id", 4)) == left_out(ranking) | {6: "late"}
    next(tmp_path.glob("downloads/4_*")).unlink()
    assert "not among the entries given: 4 ('cy')" in str(rank(*NOON)["warnings"])
    assert "--phase" in rank("--phase", "final", status=2)["error"]


def test_names_alone_tell_the_day_and_not_the_hour(rank):
    ranking = rank(*NOON)
    assert left_out(ranking) == {3: "other phase"}
    assert "no telling whether '2_ann" in " ".join(ranking["warnings"])
    assert set(left_out(rank("--deadline", "2027-04-29"))) == {2, 3, 4, 5}
    assert set(left_out(rank("--deadline", "none", "--phase", 7))) == {1, 2, 4, 5, 6}
    assert rank()["deadline"].endswith("T23:59:59+00:00")
    assert "unclear" in rank("--deadline", "04/05/2027", status=2)["error"]


def test_a_table_of_scores_has_a_deadline_too(tmp_path):
    rows = "a,.9,0,0,2027-04-30 12:00\na,.99,0,0,2027-04-30 12:01\nb,.95,0,0,\n"
    board = put(
        tmp_path / "b.csv", f"team,accuracy,bias_positive,bias_negative,submitted_at\n{rows}"
    )
    ranking = run_json("rank", board, *NOON)
    assert [row["accuracy"] for row in ranking["teams"]] == [0.95, 0.9]
    assert "no telling whether 'line 4'" in ranking["warnings"][-1]


def test_decisions_are_in_every_output(rank, tmp_path, browse):
    rulings = put(
        tmp_path / "d.csv",
        f"team,decision,reason,submission\ncy,exclude,{MARKUP},\ndi,accept late,Outage,5\n",
    )
    options = [*NOON, "--submissions", tmp_path / "list.csv", "--decisions", rulings]
    outputs = [
        "--csv",
        tmp_path / "r.csv",
        "--report",
        tmp_path / "r.html",
        "--paper",
        tmp_path / "p",
    ]
    ranking = rank(*options, *outputs)
    assert left_out(ranking) == {2: "cancelled", 3: "other phase", 4: "excluded"}
    for text in (
        json.dumps(ranking),
        run_cli("rank", tmp_path / "downloads", *TEST, *options).stdout,
        " ".join(pd.read_csv(tmp_path / "r.csv").decisions.dropna()),
        browse(tmp_path / "r.html").inner_text("main"),
    ):
        assert MARKUP in text and "Outage" in text
    for row, message in (
        ("cyy,exclude,x,", "Did you mean 'cy'"),
        ("cy,exclude,,", "reason"),
        ("cy,ban,x,", "exclude or accept"),
        ("cy,exclude,x,9", "no submission '9'"),
    ):
        put(rulings, f"team,decision,reason,submission\n{row}")
        assert message in rank(*options, status=2)["error"]
    assert "Outage" in compiled(tmp_path / "p")


def test_a_table_is_ranked_by_the_records_reruns(tmp_path):
    record = json.loads((STORED / "record/verification.json").read_text())
    claimed = record["submission"]["scores"]
    rival = [
        claimed["accuracy"] - 1e-5,
        claimed["bias_positive"] + 1e-5,
        claimed["bias_negative"] + 1e-5,
    ]
    table = ["team", *claimed], ["ours", *claimed.values()], ["b", *rival]
    rows = "\n".join(",".join(map(str, row)) for row in table)
    record["rerun"]["scores"] = {key: value + 5e-5 for key, value in claimed.items()}
    path = put(tmp_path / "v.json", json.dumps(record | {"probe": None, "agreement": None}))
    ranking = run_json("rank", put(tmp_path / "b.csv", rows), "--verifications", path)
    assert [ranking["teams"][0][key] for key in claimed] == pytest.approx(
        [v + 5e-5 for v in claimed.values()]
    )
    assert [row["position"] for row in ranking["teams"]] == [1, None]
    assert "no verification" in ranking["teams"][1]["reasons"]
    assert "no probe" in ranking["teams"][0]["notes"][0]


def test_no_team_vanishes(tmp_path):
    teams, names = tmp_path / "teams", ["M\u00fcller", ".NET", "linked"]
    files = {"Mu\u0308ller/1.csv": ENTRY, ".NET/1.csv": ENTRY}
    for name, content in files.items():
        put(teams / name, content)
    (teams / "linked").symlink_to(put(tmp_path / "elsewhere/1.csv", ENTRY).parent)
    (teams / "gone").symlink_to(tmp_path / "nowhere")
    (teams / "loop").symlink_to(tmp_path)
    for name in names:
        put(tmp_path / "sheets" / f"{name}.pdf", "Our method")
    for source, expected in (
        (put(tmp_path / "t.zip", unflagged(files)), names[:2]),
        (teams, names),
    ):
        ranking = run_json("rank", source, *TEST, "--fact-sheets", tmp_path / "sheets")
        counted = [
            r["team"]
            for r in ranking["teams"]
            if r["accuracy"] and "no fact sheet" not in r["reasons"]
        ]
        assert sorted(counted) == sorted(expected)
    assert "Passed over 'gone', 'loop'" in str(ranking["warnings"])


def test_a_list_that_was_edited_by_hand(rank, tmp_path):
    path = edit(tmp_path / "list.csv", "Cancelled,Test", "CANCELED.,test.")
    assert left_out(rank(*NOON, "--submissions", path))[2] == "cancelled"
    assert "line 3" in rank("--submissions", edit(path, "CANCELED", "Gone"), status=2)["error"]


def test_whose_record_is_it(tmp_path):
    record = json.loads((STORED / "record/verification.json").read_text()) | {"team": None}
    for team in ("ann", "copycat"):
        put(tmp_path / f"teams/{team}.csv", ENTRY)
    for folder, changes in {
        "ann": {"finished": "1", "probe": {"depends_on_other_images": True}},
        "again/ann": {"finished": "2", "probe": None},
        "copycat": {"finished": "3", "verdict": "crashed", "probe": None},
        "unnamed": {"finished": "4"},
    }.items():
        put(tmp_path / "records" / folder / "verification.json", json.dumps(record | changes))
    ranking = run_json("rank", tmp_path / "teams", *TEST, "--verifications", tmp_path / "records")
    assert [(row["verification"], row["probe"]) for row in ranking["teams"]] == [
        ("reproduced", "dependent"),
        ("crashed", None),
    ]
    assert ranking["warning_codes"][-1] == "record-ambiguous"


def test_a_phase_or_a_column_that_does_not_fit_is_refused(rank, tmp_path):
    assert "--phase" in rank("--phase", "Development", status=2)["error"]
    rulings = put(tmp_path / "d.csv", "team,decision,reason,id\nann,exclude,Wrong file,2")
    assert "'id' is unknown" in rank("--decisions", rulings, status=2)["error"]


@pytest.mark.parametrize("offset", ["-12:00", "+02:00", " -12:00", "-1200", "-12", "Z"])
def test_a_date_with_an_offset_is_not_a_time_of_day(offset, rank):
    error = rank("--deadline", f"2027-03-02{offset}", status=2)["error"]
    written = error.split("write '")[1].split("'")[0]
    assert written == f"2027-03-02 23:59:59{offset.strip()}"
    if "12" in offset:
        assert rank("--deadline", written)["deadline"] == "2027-03-03T11:59:59+00:00"


def test_a_bare_date_on_the_day_of_a_noon_deadline(tmp_path):
    rows = "".join(f"t{day},.{day + 6},0,0,2027-03-0{day}\n" for day in (1, 2, 3))
    board = put(
        tmp_path / "b.csv", f"team,accuracy,bias_positive,bias_negative,submitted_at\n{rows}"
    )
    ranking = run_json("rank", board, "--deadline", "2027-03-02 12:00")
    assert [row["team"] for row in ranking["left_out"]] == ["t3"]
    assert "whether 'line 3' (team 't2') came in time" in str(ranking["warnings"])
    assert "time-unknown" not in str(run_json("rank", board, "--deadline", "2027-03-02"))


def test_an_unforeseen_fault_in_one_file_stops_nothing(tmp_path, monkeypatch):
    def read(path, *others, **options):
        return 1 / 0 if path.stem == "odd" else real(path, *others, **options)

    real = folders.read_predictions
    monkeypatch.setattr(folders, "read_predictions", read)
    for name in ("odd.zip", "fine.zip"):
        put(tmp_path / name, SAMPLE.read_bytes())
    ranking = run_json("rank", tmp_path, "--reference", DEV)
    assert [row["position"] for row in ranking["teams"]] == [1, None]
    assert "odd.zip: reading it failed with ZeroDivisionError" in str(ranking["warnings"])


@pytest.mark.parametrize("clock", ["12.30", "12:30.5", "1230.5"])
def test_a_fraction_belongs_to_the_seconds(clock, rank):
    assert "unclear" in rank("--deadline", f"2027-03-02 {clock}", status=2)["error"]


def test_a_bare_date_does_not_say_which_row_of_that_day_is_last(tmp_path):
    rows = "a,.9,0,0,2027-03-02 09:00:00.5\na,.8,0,0,2027-03-02\n"
    board = put(
        tmp_path / "b.csv", f"team,accuracy,bias_positive,bias_negative,submitted_at\n{rows}"
    )
    assert "line 3 has no time of day" in str(run_json("rank", board)["warnings"])
