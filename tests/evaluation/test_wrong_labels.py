"""A conclusion must hold with and without what is suspect. The faces here are simulated."""

import csv
from dataclasses import replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fairverify
from all_pairs import AllPairs, evaluated
from fairverify import FairverifyError
from fairverify.evaluation.conclusions import gap_claims
from fairverify.evaluation.study import find_tail
from fairverify.report.formats import share
from fairverify.stats.finding import ScoreGap
from support import MARKUP, put, run_cli, run_json

HEADER = "ACTION,TEMPLATE_ID,SUBJECT_ID,ATTRIBUTE,VALUE,REASON\n"
COMMAND = "evaluate", "v.npz", "--labels", "labels.csv", "--by", "group"


class Faces:
    """200 people in two groups that are served alike, with 6 photos each."""

    def __init__(self, seed=0):
        self.rng, person = np.random.default_rng(seed), np.repeat(np.arange(200), 6)
        spread = self.rng.lognormal(-0.3, 0.25, (len(person), 1))
        self.vectors = self.rng.normal(size=(200, 64))[person] + spread * self.noise(len(person))
        names = [f"p{number:03}" for number in person]
        ids = [f"{name}/{row % 6}" for row, name in enumerate(names)]
        self.table = pd.DataFrame(
            {"SUBJECT_ID": names, "group": np.where(person % 2, "B", "A")}, ids
        )

    @property
    def units(self):
        return self.vectors / np.linalg.norm(self.vectors, axis=1, keepdims=True).clip(1e-9)

    def noise(self, rows):
        return self.rng.normal(size=(rows, 64))

    def add(self, rows, noise=0.0, **labels):
        added = self.table.iloc[rows].assign(**labels)
        added.index += [f"_{len(self.table) + n}" for n in range(len(added))]
        self.vectors = np.vstack(
            [self.vectors, self.vectors[rows] + noise * self.noise(len(added))]
        )
        self.table = pd.concat([self.table, added])
        return self

    def split(self, name="second"):
        self.table.loc[["p000/4", "p000/5"], "SUBJECT_ID"] = name
        return self

    def evaluated(self, rulings="", **options):
        path = put(Path("rulings.csv"), HEADER + rulings) if rulings else None
        system = fairverify.Embeddings(self.table.index, self.units)
        options = {"fmr": 1e-4, "corrections": path} | options
        return evaluated(system, self.table.SUBJECT_ID, self.table.group, **options)

    def save(self):
        np.savez("v.npz", ids=list(self.table.index), embeddings=self.vectors)
        self.table.to_csv("labels.csv", index_label="image")


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def figures(study):
    return {key: study[key] for key in ("images", "people", "groups", "systems")}


def suspects(study):
    return [
        (row["kind"], row["people"], row["images"], row["decisive"]) for row in study["suspects"]
    ]


@pytest.mark.parametrize("seed", range(3))
def test_sound_labels_raise_no_suspect(seed):
    result = Faces(seed).evaluated()
    assert result.suspects.empty and "without_suspects" not in result.to_dict()
    assert "No label stands out as wrong." in result.text()


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_one_person_under_two_names(metric):
    clean, result = (faces.evaluated(metric=metric) for faces in (Faces(), Faces().split()))
    study, (advised,) = result.to_dict(), clean.to_dict()["systems"][0]["recommended"]
    assert suspects(study) == [("one_person", ["second", "p000"], ["p000/4", "p000/5"], True)]
    assert result.finding.startswith("\u201csecond\u201d and \u201cp000\u201d look like one person")
    assert f"rejects {share(advised['fnmr'])}" in result.finding.partition("put right")[2]
    assert result.best is study["systems"][0]["recommended"][0]["threshold"] is None
    assert result.recommended.threshold.isna().all()
    assert "Recommended threshold" not in result.text(details=True) + result._repr_html_()
    other = study["without_suspects"]["systems"][0]["recommended"][0]
    assert other["threshold"] == pytest.approx(advised["threshold"], abs=1e-6)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("in_memory", [1, 1 << 30])
def test_both_readings_have_the_counts_of_plain_numpy(metric, in_memory, monkeypatch):
    monkeypatch.setattr("fairverify.evaluation.shelf._IN_MEMORY", in_memory)
    monkeypatch.setattr("fairverify.metrics.sweep.every_pair._SHELVED_TOP", 1000)
    faces = Faces().add([30, 60], 0.1).split()
    faces.table.loc["p003/0", "SUBJECT_ID"] = "p005"
    faces.table.loc["p007/2", "group"] = "A"
    faces.vectors[100] = np.nan
    study = faces.evaluated(metric=metric, fmr=[0.01, 1e-4], threshold=0.4).to_dict()
    AllPairs(faces.units, *faces.table.to_numpy().T, metric).check(study["systems"][0])
    is_sound = (Faces().table.index != "p003/0").nonzero()[0]
    right = AllPairs(faces.units[is_sound], *Faces().table.to_numpy()[is_sound].T, metric)
    right.check(study["without_suspects"]["systems"][0])


@pytest.mark.parametrize("is_full", [False, True])
def test_the_second_reading_needs_no_sweep_even_on_a_full_disk(is_full, monkeypatch):
    def temporary_file(size):
        return open("/dev/full", "r+b") if is_full else SpooledTemporaryFile(size)

    if is_full and not Path("/dev/full").exists():
        pytest.skip("This system has no /dev/full.")
    faces, sweeps, files = Faces().split(), Mock(wraps=find_tail), Mock(wraps=temporary_file)
    expected = faces.evaluated(fmr=[1e-4, 0.01]).to_dict()
    monkeypatch.setattr("fairverify.evaluation.study.find_tail", sweeps)
    monkeypatch.setattr("fairverify.evaluation.shelf.SpooledTemporaryFile", files)
    monkeypatch.setattr("fairverify.metrics.sweep.every_pair._SHELVED_TOP", 1000)
    study = faces.evaluated(fmr=[1e-4, 0.01]).to_dict()
    assert study["without_suspects"] == expected["without_suspects"]
    assert sweeps.call_count == files.call_count == 1


def test_only_what_the_answer_turns_on_is_decisive():
    faces = Faces().add([30], 0.1).split()
    faces.vectors[300] = faces.noise(1)
    assert {row[0]: row[3] for row in suspects(faces.evaluated().to_dict())} == {
        "one_person": True,
        "wrong_person": False,
        "copies": False,
    }


def test_the_lesser_half_of_one_kind_is_let_off():
    faces = Faces().split()
    faces.table.loc["p001/5"] = "other", None  # in no group, so it sets no threshold
    named = {row[1][0]: row[3] for row in suspects(faces.evaluated().to_dict())}
    assert named == {"second": True, "other": False}


def test_a_suspect_that_decides_nothing_gets_one_line():
    faces = Faces()
    faces.vectors[300] = faces.noise(1)
    result = faces.evaluated()
    assert suspects(result.to_dict()) == [("wrong_person", ["p050"], ["p050/0"], False)]
    worst = share(result.to_dict()["without_suspects"]["systems"][0]["worst_fnmr"])
    line = "No conclusion turns on the suspect labels: 1 doubtful photo. With them put right, the"
    assert f"{line} worst-group FNMR is {worst}." in " ".join(result.text().split())
    assert result.best == "system" and result.points.false_non_matches[0] >= 5


def test_the_choice_is_withheld_and_then_settled():
    """The better system is the surer that the two names are one, and pays most for it."""
    faces = Faces()
    faces.table.loc[["p000/3", "p000/4", "p000/5"], "SUBJECT_ID"] = "second"
    blurred = faces.vectors + 0.25 * faces.noise(len(faces.vectors))
    blurred[3:6] += 1.5 * faces.noise(1)
    systems, labels = {"sharp": faces.vectors, "blurred": blurred}, faces.table.to_numpy().T
    result = evaluated(systems, *labels, fmr=3e-5)
    study = result.to_dict()
    assert result.best is study["choice"]["best"] is study["choice"]["overall"]["best"] is None
    assert "As labelled, blurred is best" in result.finding and result.choice.empty
    assert "put right, sharp is best" in result.finding
    path = put(Path("c.csv"), f"{HEADER}merge,,second,,p000,")
    assert evaluated(systems, *labels, fmr=3e-5, corrections=path).best == "sharp"


@pytest.mark.parametrize(
    "rulings", ["merge,,second,,p000,", "move,p000/4,,,p000,\nmove,p000/5,,,p000,"]
)
def test_a_correction_gives_the_clean_figures(rulings):
    faces = Faces().split()
    faces.table.loc[faces.table.SUBJECT_ID == "second", "group"] = "B"  # which goes with the name
    assert figures(faces.evaluated(rulings).to_dict()) == figures(Faces().evaluated().to_dict())


@pytest.mark.parametrize("ruling", ["keep,,second,,p000,Twins", "keep,,p000,,second,"])
def test_twins_keep_their_errors(ruling):
    faces = Faces().split()
    study = faces.evaluated(ruling).to_dict()
    assert not study["suspects"] and study["systems"][0]["recommended"][0]["threshold"] > 0.5
    assert study["systems"][0]["points"] == faces.evaluated().to_dict()["systems"][0]["points"]


def test_a_photo_that_is_kept_can_still_show_a_doubled_name():
    faces = Faces().split()
    faces.vectors[4] += 0.9 * (shift := faces.noise(1)[0])
    faces.vectors[5] -= 0.9 * shift
    assert [row[0] for row in suspects(faces.evaluated().to_dict())] == ["wrong_person"] * 2
    study = faces.evaluated("keep,p000/4,,,,\nkeep,p000/5,,,,").to_dict()
    assert [row[:2] for row in suspects(study)] == [("one_person", ["second", "p000"])]


def test_a_hard_photo_that_is_kept_does_not_hide_a_doubled_name():
    faces = Faces().split()
    faces.vectors[5] = faces.noise(1)
    study = faces.evaluated("keep,p000/4,,,,\nkeep,p000/5,,,,").to_dict()
    assert suspects(study) == [("one_person", ["second", "p000"], ["p000/4", "p000/5"], True)]


@pytest.mark.parametrize(
    ("ruling", "words"),
    [
        ("withdraw,nobody/0,,,,", "line 2: this set has no 'nobody/0'"),
        ("keep,,p000,,nobody,", "line 2: this set has no person 'nobody'"),
        ("merge,,p000,,nobody,", "line 2: this set has no person 'nobody'"),
        ("set,,p000,group,C,", "group has no value 'C'"),
        ("keep,,p000,,,", "for keep, fill in"),
        ("keep,,p000,,p002,\nmerge,,p002,,p000,", "line 2: those two names are merged"),
    ],
)
def test_a_ruling_that_fits_nothing_is_refused(ruling, words):
    with pytest.raises(FairverifyError, match=words):
        Faces().evaluated(ruling)


def test_a_misfiled_photo_names_whom_it_looks_like():
    faces = Faces()
    faces.table.loc["p002/0", "SUBJECT_ID"] = "p004"
    assert suspects(faces.evaluated().to_dict())[0][:3] == (
        "wrong_person",
        ["p004", "p002"],
        ["p002/0"],
    )


def test_a_whole_group_that_was_filed_twice():
    faces = Faces()
    is_second = (faces.table.group == "A") & (np.arange(1200) % 6 > 2)
    faces.table.loc[is_second, "SUBJECT_ID"] += " again"
    result = faces.evaluated(fmr=1e-3)
    assert result.best is None and (result.suspects.kind == "one_person").sum() > 50


@pytest.mark.parametrize("owners", ["in the set", "unknown"])
def test_a_wrong_photo_for_everyone_in_a_group(owners):
    faces, rows = Faces(), np.arange(0, 1200, 12)
    faces.vectors[rows] = faces.noise(100) if owners == "unknown" else faces.vectors[rows - 12]
    study = faces.evaluated(fmr=1e-3).to_dict()
    named = [row["images"][0] for row in study["suspects"]]
    assert set(named) <= set(faces.table.index[rows]) and len(named) > 90
    assert study["systems"][0]["gaps"]["found"] is None


@pytest.mark.parametrize("names", [["new:Bo"] * 3, ["new:Bo", "New:bo", "NEW : Bo"]])
def test_two_people_under_one_name_are_parted_in_one_round(names):
    faces = Faces()
    faces.table.iloc[12:18, 0] = "p000"
    rulings = "\n".join(f"move,p002/{n},,,{name}," for n, name in enumerate(names * 2))
    study, clean = faces.evaluated(rulings).to_dict(), Faces().evaluated().to_dict()
    assert not study["suspects"] and study["groups"] == clean["groups"]


def test_moves_to_a_new_person_with_no_name_make_one_each():
    study = Faces().evaluated("move,p000/0,,,new:,\nmove,p001/0,,,new:,\nmove,p002/0,,,New,")
    assert study.to_dict()["people"] == 203


def test_the_stranger_may_have_most_of_a_names_photos():
    faces = Faces()
    faces.vectors[2:6] = faces.noise(1) + 0.7 * faces.noise(4)
    assert faces.evaluated().suspects.images.sort_values().tolist() == ["p000/0", "p000/1"]
    asked = faces.evaluated("keep,p000/0,,,,\nkeep,p000/1,,,,").suspects.images
    assert sorted(asked) == [f"p000/{n}" for n in range(2, 6)]
    assert faces.evaluated("keep,p000/0,,,,").suspects.images.tolist() == ["p000/1"]


def test_a_slip_among_people_whom_the_model_confuses():
    faces, rows = Faces(), np.arange(0, 1200, 12)
    faces.vectors[faces.table.group == "A"] += 0.9 * faces.noise(1)
    faces.vectors[rows] = faces.vectors[rows - 12]
    assert (faces.evaluated(fmr=1e-3).suspects.kind == "wrong_person").sum() > 70


def put_back(faces):
    """A move for each photo that is under another's name."""
    misfiled = faces.table.index[faces.table.index.str[:4] != faces.table.SUBJECT_ID]
    return "".join(f"move,{name},,,{name[:4]},\n" for name in misfiled)


@pytest.mark.parametrize("columns", [["SUBJECT_ID"], ["SUBJECT_ID", "group"]])
@pytest.mark.parametrize("rows", [1, 3, 5])
def test_photos_that_leave_have_no_say_in_a_persons_group(columns, rows):
    faces = Faces()
    names = faces.table.index[:60]
    faces.table.loc[names, columns] = np.roll(faces.table.loc[names, columns], rows, axis=0)
    study = faces.evaluated(put_back(faces)).to_dict()
    assert not study["suspects"] and figures(study) == figures(Faces().evaluated().to_dict())


@pytest.mark.parametrize("columns", [["SUBJECT_ID"], ["SUBJECT_ID", "group"]])
def test_a_move_to_someone_whose_photos_were_all_moved(columns):
    """Nothing shows whether the group was wrong with the name, unless both people have one."""
    clean, faces, alike = figures(Faces().evaluated().to_dict()), Faces(), Faces()
    for swapped, rows in (faces, np.r_[:12]), (alike, np.r_[:6, 12:18]):
        names = swapped.table.index[rows]
        swapped.table.loc[names, columns] = swapped.table.loc[names[::-1], columns].to_numpy()
    assert figures(alike.evaluated(put_back(alike)).to_dict()) == clean
    with pytest.raises(FairverifyError, match=r"line \d+: .* sets group .*'p000', 'p001'"):
        faces.evaluated(put_back(faces))
    study = faces.evaluated(put_back(faces) + "set,,p000,group,A,\nset,,p001,group,B,").to_dict()
    assert figures(study) == clean and "already-so" not in study["warning_codes"]
    merged = "merge,,p000,,p002,\nset,,p000,group,A,\nset,,p001,group,B,"
    assert faces.evaluated(put_back(faces) + merged).groups.people.tolist() == [99, 100]
    by_image = "".join(f"set,{n},,group,{g},\n" for n, g in Faces().table.group[:12].items())
    assert figures(faces.evaluated(put_back(faces) + by_image).to_dict()) == clean


def test_an_exact_copy_of_a_photo_that_leaves_has_no_say_either():
    faces = Faces()
    faces.table.iloc[:7, 0] = ["p001"] * 6 + ["p000"]
    rulings = put_back(faces)
    with pytest.raises(FairverifyError, match="sets group for each such person: 'p000'"):
        faces.add([6]).evaluated(rulings)


def test_a_photo_that_is_moved_on_leaves_no_doubt_behind():
    moves = "".join(f"move,p000/{n},,,new:Bo,\n" for n in range(6))
    study = Faces().evaluated(moves + "move,p001/0,,,p000,\nmove,p001/0,,,p001,").to_dict()
    assert study["groups"] == Faces().evaluated().to_dict()["groups"]


def test_strangers_photos_put_nobody_in_two_groups():
    faces = Faces()
    faces.table.loc[[f"p{n:03}/0" for n in range(1, 15, 2)], "SUBJECT_ID"] = "p000"
    study = faces.evaluated().to_dict()
    assert {row["kind"] for row in study["suspects"]} == {"wrong_person"}
    assert [row["people"] for row in study["without_suspects"]["groups"]] == [100, 100]


@pytest.mark.parametrize("ruling", ["merge,,p000,,p002,", "set,,p000,group,B,"])
def test_a_ruling_on_a_name_with_no_photo_left(ruling):
    moves = "".join(f"move,p000/{n},,,new:Bo,\n" for n in range(6))
    with pytest.raises(FairverifyError, match="line 8: 'p000' has no image left"):
        Faces().evaluated(moves + ruling)


def test_ids_that_repeat_give_way_to_row_numbers():
    faces = Faces().add([12]).split()
    system = fairverify.Embeddings(faces.table.SUBJECT_ID.tolist(), faces.units)
    study = evaluated(system, *faces.table.to_numpy().T, fmr=1e-4).to_dict()
    assert study["exact_copies"] == ["1200"] and study["suspects"][0]["images"] == ["4", "5"]


@pytest.mark.parametrize("ruling", ["withdraw,p002/0,,,,", "move,p002/0,,,p002,"])
def test_a_ruling_does_not_bring_back_an_exact_copy(ruling):
    faces = Faces()
    faces.table.loc["p002/0", "SUBJECT_ID"] = "p004"
    study = faces.add([12, 12]).evaluated(ruling).to_dict()
    assert not study["suspects"] and study["exact_copies"] == list(faces.table.index[-2:])


def test_an_exact_copy_that_is_kept_stands_in_for_its_original():
    study = Faces().add([0]).evaluated("withdraw,p000/0,,,,\nkeep,p000/0_1200,,,,").to_dict()
    assert study["images"] == 1200 and not study["exact_copies"]


def test_a_placeholder_under_many_people():
    faces = Faces()
    faces.vectors[::24] = faces.noise(1)
    study = faces.evaluated().to_dict()
    assert sorted(row["images"][0] for row in study["suspects"]) == list(faces.table.index[::24])
    assert any(row["decisive"] for row in study["suspects"])


@pytest.mark.parametrize("harm", ["misses", "blur", "matches"])
def test_a_models_own_gap_is_no_wrong_label(harm):
    faces = Faces()
    in_a = np.flatnonzero(faces.table.group == "A")
    if harm == "misses":
        faces.vectors[in_a[::6]] += 2.5 * faces.noise(100)
    elif harm == "blur":  # which leaves nothing of the person, and makes the photos alike
        faces.vectors[in_a[::6]] = faces.noise(100) + 0.6 * faces.noise(1)
    else:
        faces.vectors[in_a] += 1.2 * faces.noise(1)
    result = faces.evaluated(fmr=1e-3)
    assert result.finding.startswith("\u201cA\u201d is worst off")


def test_a_small_group_that_is_served_badly_is_no_wrong_label():
    faces = Faces()
    faces.table.iloc[:48, 1] = "C"
    faces.vectors[:48] += 2.5 * faces.noise(48)
    result = faces.evaluated(fmr=1e-3)
    assert len(result.suspects) < 8 and "\u201cC\u201d" in result.finding and result.best


def test_a_system_that_does_not_work_is_no_witness():
    faces = Faces().split()
    chance, labels = faces.noise(1200), faces.table.to_numpy().T
    assert evaluated(chance, *labels).suspects.empty
    both = evaluated({"chance": chance, "sound": faces.vectors}, *labels)
    assert both.suspects.people.tolist() == ["second; p000"]


def test_near_copies_make_no_gap():
    firsts = np.arange(0, 1200, 12).tolist()
    result = Faces().add(firsts * 4, 0.15).evaluated(fmr=1e-3)
    assert result.finding.startswith("The answer turns on 400 near copies (400 in \u201cA\u201d).")
    assert "put right, no gap in misses is shown" in result.finding
    assert result.to_dict()["systems"][0]["gaps"]["found"] is None


def test_frames_that_most_people_have():
    faces = Faces()
    faces.vectors, faces.table = faces.vectors[::3], faces.table[::3]
    faces.add(list(range(0, 360, 2)) * 5, 0.1)
    assert (faces.evaluated(fmr=1e-3).suspects.kind == "copies").sum() == 900


def test_the_lesser_gap_must_hold_too():
    faces = Faces()
    faces.vectors[faces.table.group == "A"] += 0.5 * faces.noise(1)
    faces.vectors[0:180:12] = faces.noise(15)
    result = faces.evaluated(fmr=1e-2, threshold=0.2)
    assert "As labelled, \u201cA\u201d is worse off for misses" in result.finding
    assert "Either way, \u201cA\u201d is worse off for false matches" in result.finding


def with_p_value(p_value, group="A", worse=True):
    (system,) = Faces().evaluated()._checked.study.systems
    test = ScoreGap("positive", group, worse, p_value, 100)
    return replace(system.gaps, scores=[test] * (p_value < 0.05), score_tests=[test])


@pytest.mark.parametrize(
    ("before", "after", "turns"),
    [
        (0.04, 0.07, False),
        (0.04, 0.11, True),
        (0.001, 0.06, True),
        (0.001, 0.04, False),
        (0.5, 0.04, False),
        (0.06, 0.02, True),
    ],
)
def test_a_test_on_its_edge_turns_nothing(before, after, turns):
    agreed = [a == b for a, b in gap_claims(with_p_value(before), with_p_value(after))]
    assert agreed == ([True] if max(before, after) < 0.05 else [False] * turns)


def test_a_gap_that_is_reversed_or_newly_harms():
    worse, better = with_p_value(1e-4), with_p_value(1e-4, worse=False)
    other = with_p_value(1e-4, "B")
    other = replace(other, score_tests=other.score_tests + better.score_tests)
    hidden = with_p_value(1e-6, "C", worse=False)  # the reversed gap is not the one that is named
    hidden = replace(hidden, score_tests=hidden.score_tests + better.score_tests)
    for readings in (worse, better), (better, worse), (better, other), (worse, hidden):
        ((before, after),) = gap_claims(*readings)
        assert before != after


def test_a_regression_that_rests_on_wrong_labels():
    """The new release is surer of every person, and so of those who are filed twice."""
    faces = Faces()
    old = faces.vectors.copy()
    for person in range(0, 32, 2):
        rows = slice(6 * person + 3, 6 * person + 6)
        faces.table.iloc[rows, 0] = f"second {person}"
        old[rows] += 0.9 * faces.noise(1)
    systems = {"new": faces.vectors, "old": old}
    faces.table["group"] = "A"
    result = evaluated(systems, *faces.table.to_numpy().T, against="old", threshold=0.6)
    assert "As labelled, a regression is shown" in result.finding
    assert "put right, no regression is shown" in result.finding


def test_a_lead_that_is_clear_in_only_one_reading():
    faces = Faces().split()
    faces.table.loc["p000/3", "SUBJECT_ID"] = "second"
    systems = {"sharp": faces.vectors, "blurred": faces.vectors + 0.3 * faces.noise(1200)}
    finding = evaluated(systems, *faces.table.to_numpy().T, fmr=3e-5).finding
    assert "sharp is best, but not clearly" in finding and "put right, sharp is best;" in finding


def test_a_move_is_checked_again_and_can_be_ruled_on():
    faces = Faces()
    assert suspects(faces.evaluated("move,p002/0,,,p004,").to_dict())[0][2] == ["p002/0"]
    faces.evaluated("move,p002/0,,,new,").write_suspects("check")
    text = Path("check/corrections.csv").read_text().removeprefix(HEADER).replace("\n,", "\nmerge,")
    assert figures(faces.evaluated(text).to_dict()) == figures(faces.evaluated().to_dict())


def test_a_merge_keeps_a_group_that_is_known_or_set():
    faces = Faces().split()
    faces.table.loc[faces.table.SUBJECT_ID == "second", "group"] = None
    assert faces.evaluated("merge,,p000,,second,").groups.images.tolist() == [598, 600]
    ruled = Faces().evaluated("set,p002/0,,group,A,\nmove,p002/0,,,p003,")
    assert ruled.groups.images.tolist() == [600, 600]


def test_an_exact_copy_counts_once():
    faces = Faces().add([0, 0, 7])
    study = faces.evaluated().to_dict()
    assert figures(study) == figures(Faces().evaluated().to_dict())
    assert study["exact_copies"] == list(faces.table.index[-3:])
    assert "exact-copies" in study["warning_codes"]


def test_what_is_equal_but_no_copy_is_counted():
    faces = Faces().add([12], SUBJECT_ID="p004")
    faces.vectors[:2], faces.vectors[6:8] = np.nan, 0
    assert faces.evaluated().to_dict()["exact_copies"] == []
    codes = Faces().add([0])
    codes.vectors = np.sign(codes.vectors)
    assert codes.evaluated().to_dict()["images"] == 1201
    other = Faces().add([0], 1).vectors  # one system can tell the two apart
    both = evaluated({"a": Faces().add([0]).vectors, "b": other}, *codes.table.to_numpy().T)
    assert both.to_dict()["images"] == 1201


def test_a_person_in_two_groups_loses_no_pair_unseen():
    faces = Faces()
    faces.table.loc[["p000/0", "p002/0", "p002/1"], "group"] = "B"
    result = faces.evaluated(fmr=1e-3, threshold=0.7)
    study = result.to_dict()
    assert [row[:3] for row in suspects(study)] == [
        ("two_groups", ["p000"], ["p000/0"]),
        ("two_groups", ["p002"], ["p002/0", "p002/1"]),
    ]
    point = study["systems"][0]["points"][-1]
    lost = point["false_non_matches"] - sum(row["false_non_matches"] for row in point["groups"])
    (said,) = (text for text in result.warnings if text.code == "pairs-in-no-group")
    assert (
        lost
        and "13 mated pairs" in said
        and f"{lost} of the {point['false_non_matches']:,}" in said
    )
    rest = faces.evaluated("set,,p000,group,A,\nkeep,,p002,group,A,").to_dict()
    assert not rest["suspects"] and rest["groups"][1]["images"] == 602


@pytest.mark.parametrize("values", [["young", "old"], ["20-29"] * 601 + ["30+"] * 599])
def test_a_value_that_most_people_change_or_a_band_is_the_photos_own(values):
    faces = Faces()
    faces.table["group"] = np.resize(values, 1200)
    study = faces.evaluated().to_dict()
    assert not study["suspects"] and "pairs-in-no-group" in study["warning_codes"]


def test_a_name_with_digits_is_no_band():
    faces = Faces()
    faces.table["group"] = faces.table.group.map({"A": "S1E2", "B": "site 3b 4"})
    faces.table.loc["p001/0", "group"] = "S1E2"
    assert faces.evaluated().suspects.kind.tolist() == ["two_groups"]


def test_no_gate_passes_while_a_label_decides():
    Faces().split().save()
    gate = *COMMAND, "--fmr", 1e-4, "--require", "images>0"
    assert "turns on labels to check" in run_cli(*gate, status=1).stderr
    run_cli(*gate, "--corrections", put(Path("c.csv"), f"{HEADER}keep,,second,,p000,"))


def test_a_gate_is_a_conclusion_too():
    Faces().add(list(range(0, 1200, 6)), 0.15).save()
    study = run_json(*COMMAND, "--threshold", 0.6)
    rates = [one["systems"][0]["points"][-1]["fnmr"] for one in (study, study["without_suspects"])]
    assert rates[0] < rates[1] and not any(row["decisive"] for row in study["suspects"])
    gate = *COMMAND, "--threshold", 0.6, "--require"
    failed = run_cli(*gate, f"points.deployed.fnmr<{np.mean(rates)}", status=1)
    assert "With the suspect labels put right" in failed.stderr
    run_cli(*gate, f"points.deployed.fnmr<={rates[1]}")


def test_a_gate_on_a_group_that_only_wrong_labels_make():
    faces = Faces()
    faces.table.loc[["p000/0", "p002/0"], "group"] = "Z"
    faces.save()
    failed = run_cli(*COMMAND, "--require", "groups.Z.images>0", status=1)
    assert "its group is gone" in failed.stderr


def test_from_the_page_to_the_rulings_and_back():
    faces = Faces().add([30], 0.1).split(f"={MARKUP}")
    faces.save()
    for image in faces.table.index:
        Path("photos", image).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4)).save(f"photos/{image}.png")
    command = *COMMAND, "--fmr", 1e-4, "--images", "photos"
    run_cli(*command, "--suspects", "first")
    page = Path("first/suspects.html").read_text()
    assert page.count("<img") == 2 + 4 + 2 and MARKUP not in page
    header, doubled, copy = csv.reader(Path("first/corrections.csv").read_text().splitlines())
    assert doubled[0] == copy[0] == "" and not doubled[2].startswith("=")
    pd.DataFrame([["merge", *doubled[1:]], copy], columns=header).to_csv("mine.csv", index=False)
    study = run_json(*command, "--corrections", "mine.csv", "--suspects", "second")
    assert [row[0] for row in suspects(study)] == ["copies"]
    assert study["systems"][0]["recommended"][0]["threshold"] < 0.5
    assert pd.read_csv("second/corrections.csv").ACTION.fillna("").tolist() == ["merge", ""]


def test_five_real_photos_under_a_second_name(shared):
    people = pd.read_csv(shared / "data/lfw/people.csv", index_col="person")
    models = ("edgeface_xs", "mobilefacenet", "mobilefacenet_casia")
    systems = {m: fairverify.Embeddings.load(shared / f"data/embeddings/{m}.npz") for m in models}
    person = pd.Series([name.split("/")[1] for name in systems[models[0]].ids])
    race = people.lfwa_majority.map({"White": "White", "none": None}.get).mask(
        ~people.lfwa_majority.isin(["White", "none"]), "other"
    )
    groups = people.assign(race=race).loc[person, ["gender", "race"]].reset_index(drop=True)
    assert evaluated(systems, person, groups).best == "edgeface_xs"
    person[person.index[person == "Megawati_Sukarnoputri"][5:]] = "second"
    result = evaluated(systems, person, groups)
    assert result.suspects.query("decisive").people.tolist() == ["Megawati_Sukarnoputri; second"]
    assert result.best is None and "put right, edgeface_xs is best" in result.finding


def test_a_real_models_look_alikes_stay_its_gap(shared):
    people = pd.read_csv(shared / "data/lfw/people.csv", index_col="person")
    system = fairverify.Embeddings.load(shared / "data/embeddings/mobilefacenet_casia.npz")
    person = [name.split("/")[1] for name in system.ids]
    groups = people.loc[person, ["gender", "lfwa_majority"]].replace("none", None)
    finding = evaluated(system, person, groups.reset_index(drop=True)).finding
    assert finding.startswith("\u201cmale, Asian\u201d is worst off") and "59 times" in finding
