import itertools
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import fairverify
from support import ROOT, killed, literal_scores, put, run_cli, run_json

HEADER = "ACTION,TEMPLATE_ID,SUBJECT_ID,ATTRIBUTE,VALUE,REASON\n"


@pytest.fixture
def kit(photo_kit, tmp_path):
    skipped = shutil.ignore_patterns("images", "baseline", "crops*")
    return shutil.copytree(photo_kit, tmp_path / "kit", ignore=skipped)


@pytest.fixture
def labels(kit):
    table = pd.read_csv(kit / "reference_data/test/images.csv", dtype=str)
    return table.sort_values(["kind", "SUBJECT_ID"]).set_index("TEMPLATE_ID")


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def amend(kit, rows, *options, status=0):
    return run_json("amend", kit, put(kit.parent / "c.csv", HEADER + rows), *options, status=status)


@pytest.mark.filterwarnings("ignore:baseline.json was scored")
def test_scores_follow_the_corrected_labels(kit, labels, submission):
    ids, people, test = labels.index, labels.SUBJECT_ID.unique(), kit / "reference_data/test"
    public, before = contents(kit / "starting_kit"), fairverify.score(submission, test)
    put(test / "baseline.json", json.dumps(before.scores))
    rows = (
        f"withdraw,{ids[0]},,,,Secret reason\nMove,{ids[4]},,,{people[2]},\nmove,{ids[5]},,,new,\n"
        f"merge,,{people[3]},,{people[4]},\nset,,{people[5]},KIND,B,\nset,{ids[-1]},,light,unknown,\n,{ids[9]},,,,\n"
    )
    amended = amend(kit, rows)
    labels.loc[[ids[4], ids[5]], "SUBJECT_ID"] = [people[2], "someone else"]
    labels.loc[people[3] == labels.SUBJECT_ID, "SUBJECT_ID"] = people[4]
    labels.loc[people[5] == labels.SUBJECT_ID, "kind"] = "b"
    table = pd.read_csv(submission, dtype=str)
    rest = table[(ids[0] != table.TEMPLATE_ID1) & (ids[0] != table.TEMPLATE_ID2)]
    person, kind = labels.SUBJECT_ID, labels.kind
    expected = literal_scores(
        [
            (
                person[a] == person[b],
                float(s),
                kind[a] if kind[a] == kind[b] else None,
                None if ids[-1] in (a, b) else 0,
            )
            for a, b, s in rest.to_numpy()
        ]
    )
    for entry in (submission, rest):
        after = fairverify.score(entry, test)
        assert after.scores == pytest.approx(expected, abs=1e-12)
    assert before.signature != after.signature == amended["splits"]["test"]["signature"]
    assert fairverify.score(submission, test / "earlier/1").scores == before.scores
    assert contents(kit / "starting_kit") == public
    errata = (kit / "pages/errata.md").read_text()
    assert (
        f"Withdrawn: {ids[0]}." in errata and "errata.md" in (kit / "competition.yaml").read_text()
    )
    assert "Secret" not in errata and "light" not in errata

    put(teams := kit.parent / "teams/a.csv", submission.read_text())
    assert amended["splits"]["test"]["baseline"] == "stale"
    assert run_json("rank", teams.parent, "--reference", test)["baseline_stale"]
    other = put(
        kit.parent / "other.csv", table.assign(SCORE=table.SCORE[::-1].tolist()).to_csv(index=False)
    )
    refused = amend(kit, f"withdraw,{ids[1]},,,,", "--baseline-entry", other, "--dry-run")
    assert refused["splits"]["test"]["baseline"] == "stale"
    again = amend(kit, f"withdraw,{ids[1]},,,,", "--baseline-entry", submission)
    assert (again["erratum"], again["splits"]["test"]["baseline"]) == (2, "redone")
    ranking = run_json("rank", teams.parent, "--reference", test)
    assert [s["accuracy"] for s in ranking["teams"][0]["before_errata"]] == [
        before.accuracy,
        after.accuracy,
    ]
    assert not ranking["baseline_stale"]
    bundle, upload = kit.parent / "b.zip", kit.parent / "rest.zip"
    run_cli("bundle", kit, "--out", bundle)
    fairverify.pack(rest, put(kit.parent / "t.csv", rest.to_csv(index=False)), upload)
    assert run_json("rehearse", bundle, upload, "--phase", "test")["blind"]


def test_withdrawing_many_images_is_no_leak(kit, labels):
    amend(kit, "\n".join(f"withdraw,{image},,,," for image in labels.index[:24] if int(image) % 4))
    assert not run_json("check", kit / "reference_data/test")["leak"]
    run_cli("bundle", kit, "--out", kit.parent / "b.zip")


def test_the_errata_do_not_depend_on_who_was_moved(kit, labels, tmp_path):
    twin, people = shutil.copytree(kit, tmp_path / "twin"), labels.SUBJECT_ID.unique()
    for copy, n in ((kit, 0), (twin, 1)):
        amend(
            copy, f"move,{labels.index[n]},,,{people[2 + n]},\nmerge,,{people[4 + n]},,{people[6]},"
        )
    assert contents(kit / "pages") == contents(twin / "pages")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("withdraw,9999,,,,", "line 3: the kit has no image '9999'"),
        ("delete,{image},,,,", "line 3: ACTION is 'delete'"),
        ("withdraw,{image},{person},,,", "leave the others blank"),
        ("merge,,{person},,{trained},", "same split"),
        ("set,{image},,kind,c,", "kind has no value 'c'"),
        ("set,{image},,colour,a,", "must be one of kind, light"),
        ("{one_group}", "cannot be scored"),
    ],
)
def test_a_bad_row_changes_nothing(row, message, kit, labels):
    before = contents(kit)
    row = row.format(
        image=labels.index[1],
        person=labels.SUBJECT_ID.iloc[0],
        trained=pd.read_csv(kit / "starting_kit/train_annotations.csv").SUBJECT_ID[0],
        one_group="\n".join(f"set,,{person},kind,a," for person in set(labels.SUBJECT_ID)),
    )
    assert message in amend(kit, f"withdraw,{labels.index[0]},,,,\n{row}", status=2)["error"]
    assert contents(kit) == before


def test_a_failed_write_and_a_dry_run_change_nothing(kit, labels, monkeypatch):
    before, copy, row = contents(kit), shutil.copy2, f"withdraw,{labels.index[0]},,,,"
    assert not amend(kit, row, "--dry-run")["applied"]

    def failing(source, target):
        if source.name == "withdrawn.csv":
            raise OSError(28, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(shutil, "copy2", failing)
    amend(kit, row, status=2)
    assert contents(kit) == before
    monkeypatch.undo()
    amend(kit, row)
    assert "applied already" in amend(kit, row, status=2)["error"]


def visible(kit):
    """Drafts that were never put in place are hidden, and the next amendment removes them."""
    return {name: data for name, data in contents(kit).items() if ".amend-" not in str(name)}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_write_leaves_the_old_state_or_the_new(kit, labels, submission, tmp_path):
    trained = pd.read_csv(kit / "starting_kit/train_annotations.csv").TEMPLATE_ID[0]
    rows = f"withdraw,{labels.index[0]},,,,\nmove,{labels.index[5]},,,new,\nwithdraw,{trained},,,,"
    corrections = put(tmp_path / "c.csv", HEADER + rows)
    *cut, whole = killed(kit, tmp_path / "cut", "amend", "KIT", corrections)
    old, new = visible(kit), visible(whole)
    half_done = [copy for copy in cut if visible(copy) not in (old, new)]
    assert old != new and len(half_done) > 20
    worst = shutil.copytree(half_done[-1], tmp_path / "worst")
    teams = put(tmp_path / "teams/a.csv", submission.read_text()).parent
    commands = itertools.cycle(
        [
            lambda copy: ["bundle", copy, "--out", tmp_path / "b.zip", "--force"],
            lambda copy: ["score", submission, "--reference", copy / "reference_data/test"],
            lambda copy: ["rank", teams, "--reference", copy / "reference_data/test"],
            lambda copy: ["check", copy / "reference_data/dev"],
            lambda copy: ["amend", copy, corrections, "--dry-run"],
        ]
    )
    for copy, command in zip(half_done, commands, strict=False):
        assert "is now undone" in run_cli(*command(copy)).stderr
        assert visible(copy) == old, copy.name
    # Undoing can be killed too.
    again = killed(worst, tmp_path / "again", "check", "KIT/reference_data/dev")
    for copy in (*again[::4], *cut[::8]):
        if visible(copy) != new:
            run_cli("amend", copy, corrections)
            assert contents(copy) == new, copy.name
    put(worst / "competition.yaml", "An edit")
    assert "was edited" in run_cli("check", worst / "reference_data/dev").stderr
    assert (worst / "private/edited/competition.yaml").read_text() == "An edit"


def test_training_labels_and_a_released_kit(tmp_path):
    stored = shutil.copytree(ROOT / "tests/promises/7017a11", tmp_path / "stored")
    kit, path = stored / "kit", stored / "kit/starting_kit/train_annotations.csv"
    train, test = (
        pd.read_csv(p).TEMPLATE_ID for p in (path, kit / "reference_data/test/images.csv")
    )
    amend(kit, f"withdraw,{train[0]},,,,\nwithdraw,{test[0]},,,,")
    assert np.array_equal(pd.read_csv(path).TEMPLATE_ID, train[1:])
    assert f"Withdrawn: {train[0]}." in (kit / "pages/errata.md").read_text()
    rank = ["rank", stored / "teams", "--reference", kit / "reference_data/test"]
    assert (
        run_json(*rank, "--verifications", stored / "record")["teams"][0]["verification"]
        == "reproduced"
    )
    bundled = run_json("bundle", kit, "--out", tmp_path / "b.zip", "--allow-leaks")
    assert "not-blind" in bundled["warning_codes"]


def test_an_id_may_be_written_as_a_spreadsheet_would_beside_ids_of_text(kit):
    path = kit / "starting_kit/train_annotations.csv"
    train = pd.read_csv(path, dtype=str)
    train.loc[1, "TEMPLATE_ID"] = "extra"
    train.to_csv(path, index=False)
    amend(kit, f"withdraw,{train.TEMPLATE_ID[0]}.0,,,,")
    assert pd.read_csv(path, dtype=str).TEMPLATE_ID.tolist() == train.TEMPLATE_ID[1:].tolist()


def test_a_manifest_that_cannot_take_the_errata_is_left_alone(kit, labels):
    text = "pages:\n  - {title: A, file: a.md}\n\n  - {title: B, file: b.md}\n"
    put(kit / "competition.yaml", text)
    assert "errata-not-listed" in amend(kit, f"withdraw,{labels.index[0]},,,,")["warning_codes"]
    assert (kit / "competition.yaml").read_text() == text
