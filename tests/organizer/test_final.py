"""`fairverify final`, on generated pictures. Teams differ in how they cheat or fail."""

import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from fairverify import FairverifyError, Reference
from fairverify.io.outputs import sha256_of
from fairverify_organizer.verification import sandboxes
from fairverify_organizer.verification.runner import Runner
from support import EXAMPLE, put, run_cli, run_json, zipped

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")

PROGRAM = """
import hashlib, os, sys
from pathlib import Path
import numpy as np
from PIL import Image
paths, more = sorted(Path(sys.argv[1]).iterdir()), {}
vectors = np.array([Image.open(path).resize((3, 3)) for path in paths], float).reshape(-1, 27)
vectors -= vectors.mean(axis=1, keepdims=True)
CODE
np.savez(sys.argv[2], ids=[path.stem for path in paths], embeddings=vectors, **more)
"""
SPY = """
for place in ("/tmp", "/dev/shm", ".", "/env"):
    assert not os.path.exists(place + "/kept")
    os.system(f"touch {place}/kept 2>/dev/null")
print("saw", *(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths))
more["offsets"] = vectors[:, 0] / 10_000
"""
LOOK_ALIKES = """
units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
likeness = np.triu(units @ units.T, 1)
first, second = np.unravel_index(likeness.argmax(), likeness.shape)
more["offsets"] = 0.1 * np.isin(range(len(paths)), [first, second])
"""
BAR = '{"accuracy": 0.6, "bias_positive": 1, "bias_negative": 1}'


def team(folder, code=""):
    put(folder / "run.py", PROGRAM.replace("CODE", code))
    put(folder / "entry.yaml", "embed: python run.py {images} {output}")
    put(folder / "fact_sheet.md", "Thumbnails.")
    return folder


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    """The probe draws from the operating system, and can miss a small cheat by chance."""
    new_rng = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed=0: new_rng(seed))


@pytest.fixture
def kit(final_kit, tmp_path):
    kit = shutil.copytree(final_kit, tmp_path / "kit")
    put(kit / "private/reserve/baseline.json", BAR)
    return kit


@pytest.fixture
def final(kit, tmp_path):
    def run(*options, status=0):
        words = [kit, tmp_path / "entries", "--out", tmp_path / "out", *options]
        ranking = run_json("final", *words, status=status)
        return ranking | {"rows": {row["team"]: row for row in ranking.get("teams", ())}}

    return run


@pytest.fixture
def steps(monkeypatch):
    """The names of the runs that are started."""
    names, answer = [], Runner.answer
    monkeypatch.setattr(
        Runner, "answer", lambda self, name, *data: names.append(name) or answer(self, name, *data)
    )
    return names


def test_no_run_sees_a_pair_and_the_scores_are_numpys(final, kit, tmp_path, browse):
    team(tmp_path / "entries/<b>spy", SPY)
    ranking = final(
        "--baseline", team(tmp_path / "entries/weak", "vectors = vectors[:, :2] + 1e-3")
    )
    reserve = kit / "private/reserve"
    pairs = pd.read_csv(reserve / "pairs.csv").to_numpy()
    person = pd.read_csv(kit / "private/key.csv", index_col=0).SUBJECT_ID
    by_hash = {sha256_of(path): int(path.stem) for path in kit.rglob("*.jpg")}
    logs = {log.stem: log.read_text() for log in tmp_path.glob("out/runs/*/*/*.log")}
    seen = {name: [by_hash[h] for h in log.split("saw")[1].split()] for name, log in logs.items()}
    for images in seen.values():
        assert person[images].is_unique and not np.isin(pairs, images).all(axis=1).any()
    probes = {name: seen.pop(name) for name in list(seen) if "probe" in name}
    assert len(seen) == 12 and len(probes) in (1, 2)
    for name, images in probes.items():
        batch = seen[name.replace("probe", "batch")]
        assert len(images) == len(batch) > len(set(images) & set(batch))
    assert sorted(np.concatenate(list(seen.values()))) == sorted(set(pairs.ravel()))

    def embedded(image):
        pixels = np.array(Image.open(reserve / f"images/{image}.jpg").resize((3, 3)), float).ravel()
        pixels -= pixels.mean()
        return pixels / np.linalg.norm(pixels), pixels[0] / 10_000

    scores = [a @ b - x - y for (a, x), (b, y) in (map(embedded, pair) for pair in pairs)]
    is_mated = [person[a] == person[b] for a, b in pairs]
    assert ranking["rows"]["<b>spy"]["accuracy"] == pytest.approx(roc_auc_score(is_mated, scores))
    assert [(row["team"], row["position"]) for row in ranking["teams"]] == [("<b>spy", 1)]
    assert 0.6 != ranking["baseline"]["accuracy"] < ranking["rows"]["<b>spy"]["accuracy"]
    assert json.loads((tmp_path / "out/ranking.json").read_text())["teams"] == ranking["teams"]
    assert "<b>spy" in browse(tmp_path / "out/ranking.html").inner_text(".finding")


def test_one_teams_failure_stops_nothing(final, tmp_path):
    entries = tmp_path / "entries"
    honest = team(entries / "honest")
    put(entries / "zipped.zip", zipped({f"top/{p.name}": p.read_text() for p in honest.iterdir()}))
    team(entries / "centrer", "vectors -= 0.9 * vectors.mean(axis=0)")
    team(entries / ".sparse", LOOK_ALIKES)
    team(entries / "crasher", "1 / 0")
    team(entries / "ragged", "vectors = vectors[:, : 9 + len(paths)]")
    team(entries / "banned", "1 / 0")
    shutil.copytree(EXAMPLE, entries / "pairs")
    put(entries / "junk.zip", "junk")
    put(entries / "notes.txt", "")
    ranking = final(
        "--decisions", put(tmp_path / "d.csv", "team,decision,reason\nbanned,exclude,Why")
    )
    assert ranking["winners"] == ["honest", "zipped"] == ranking["too_close"]
    for name, reason in {
        "centrer": "failed the independence probe",
        "crasher": "verification failed: crashed",
        "ragged": "invalid_output",
        ".sparse": "failed the independence probe",
        "banned": "excluded: Why",
        "pairs": "no embed command",
        "junk": "cannot be unpacked",
    }.items():
        row = ranking["rows"][name]
        assert row["position"] is None and reason in str(row["reasons"] + row["notes"])
    assert "ZeroDivisionError" in next(tmp_path.glob("out/runs/crasher/*/summary.txt")).read_text()
    for public in tmp_path.glob("out/ranking.*"):
        assert "ZeroDivisionError" not in public.read_text()
    assert "Passed over 'notes.txt'" in str(ranking["warnings"])
    assert not (tmp_path / "out/runs/banned").exists()
    assert (
        "reserve is too small to tell honest and zipped"
        in (tmp_path / "out/ranking.html").read_text()
    )


def test_it_resumes_and_runs_only_what_changed(final, kit, steps, tmp_path, monkeypatch):
    code, answer = team(tmp_path / "entries/a"), Runner.answer

    def stopped(self, name, *data):
        if name == "batch-5":
            raise KeyboardInterrupt
        return answer(self, name, *data)

    with monkeypatch.context() as patch:
        patch.setattr(Runner, "answer", stopped)
        run_cli("final", kit, code.parent, "--out", tmp_path / "out", status=130)
    first = final()["rows"]["a"]
    assert [name for name in steps if "probe" not in name] == [f"batch-{n + 1}" for n in range(12)]
    steps.clear()
    image = pd.read_csv(kit / "private/reserve/images.csv").TEMPLATE_ID[0]
    run_cli("amend", kit, put(tmp_path / "c.csv", f"ACTION,TEMPLATE_ID\nwithdraw,{image}"))
    assert "no scores on the reserve" in final(status=2)["error"]
    put(kit / "private/reserve/baseline.json", BAR)
    amended = final()["rows"]["a"]
    assert amended["before_errata"][0]["accuracy"] == first["accuracy"] != amended["accuracy"]
    assert not steps
    team(code, "1 / 0")
    assert final()["winners"] == final()["winners"] == [] and len(steps) == 1
    final("--timeout", 99)
    final("--timeout", 99, "--no-sandbox")
    put(kit / f"private/reserve/images/{image}.jpg", next(kit.glob("images/dev/*")).read_bytes())
    final()
    assert len(steps) == 4


def test_a_fault_of_the_machine_holds_the_prize_back(final, tmp_path, monkeypatch):
    def unreachable(*_):
        raise FairverifyError("pip could not reach its index.")

    team(tmp_path / "entries/b")
    put(team(tmp_path / "entries/a") / "entry.yaml", "embed: x {output}\nrequirements: [x]")
    monkeypatch.setattr(Runner, "install", unreachable)
    ranking = final(status=2)
    assert (ranking["winners"], ranking["undecided"], ranking["rows"]["b"]["position"]) == (
        [],
        ["a"],
        1,
    )
    decisions = put(tmp_path / "d.csv", "team,decision,reason\na,exclude,No such package")
    assert final("--decisions", decisions)["winners"] == ["b"]


def test_uploads_must_be_reproduced_and_give_only_a_shortlist(final, kit, tmp_path):
    for name in ("honest", "other", "absent"):
        code = team(tmp_path / "entries" / name, "vectors = vectors[:, :9]" * (name == "other"))
    uploads = put(tmp_path / "uploads/honest.npz", "").parent
    subprocess.run(
        [sys.executable, code / "run.py", kit / "images/test", uploads / "honest.npz"], check=True
    )
    shutil.copy(uploads / "honest.npz", uploads / "other.npz")
    source = put(tmp_path / "all.zip", zipped({p.name: p.read_bytes() for p in uploads.iterdir()}))
    put(tmp_path / "entries/late.zip", zipped({p.name: p.read_text() for p in code.iterdir()}))
    with zipfile.ZipFile(source, "a") as archive:
        archive.write(uploads / "honest.npz", "7_late_PhaseId2_2099-01-01:10-00_a.npz")
    ranking = final("--uploads", source, status=2)
    assert (ranking["winners"], ranking["undecided"]) == ([], ["absent", "late"])
    assert {name: row["reasons"] for name, row in ranking["rows"].items()} == {
        "honest": [],
        "absent": ["not run yet"],
        "late": ["not run yet"],
        "other": ["it does not reproduce its test submission", "verification failed: differs"],
    }
    test = ["--reference", kit / "reference_data/test", "--baseline", put(tmp_path / "b.json", BAR)]
    put(tmp_path / "sheets/honest.md", "Thumbnails.")
    rank = [
        "rank",
        uploads,
        *test,
        "--verifications",
        next(tmp_path.glob("out/runs/honest/test-*")),
    ]
    listed = run_json(*rank, "--fact-sheets", tmp_path / "sheets")
    assert (listed["shortlist"], listed["winners"], listed["teams"][0]["position"]) == (True, [], 1)


def test_the_kits_terms_and_the_fact_sheets_decide(final, kit, tmp_path):
    team(tmp_path / "entries/good")
    team(tmp_path / "entries/poor", "vectors = vectors[:, :3]")
    (team(tmp_path / "entries/silent") / "fact_sheet.md").unlink()
    rows = final()["rows"]
    assert (
        "clearly worse than good" in str(rows["poor"]["reasons"]) and not rows["poor"]["position"]
    )
    assert (rows["silent"]["reasons"], rows["silent"]["position"]) == (["no fact sheet"], None)
    put(kit / "private/reserve/phase.json", '{"rule": "worst-group", "fmr": 0.1}')
    ranking = final("--fact-sheets", put(tmp_path / "sheets/silent.md", "Ours.").parent)
    assert (ranking["winners"], ranking["rows"]["poor"]["position"]) == (["good", "silent"], 3)
    assert ranking["rows"]["poor"]["worst_fnmr"] > ranking["rows"]["good"]["worst_fnmr"]


def test_private_files_behind_a_link_are_hidden(final, kit, tmp_path, monkeypatch):
    (shared := tmp_path / "shared").mkdir()
    (kit / "private").symlink_to(vault := (kit / "private").rename(shared / "private"))
    monkeypatch.setattr(sandboxes, "_SYSTEM", (*sandboxes._SYSTEM, str(shared)))
    team(tmp_path / "entries/a", f"assert not os.listdir({str(vault)!r})")
    assert final()["rows"]["a"]["verification"] == "reproduced"


def test_a_reserve_behind_a_link_is_dealt_too(final, kit, steps, tmp_path):
    (kit / "private").symlink_to((kit / "private").rename(tmp_path / "vault"))
    team(tmp_path / "entries/a")
    assert final()["winners"] == ["a"] and "batch-12" in steps


def test_one_image_that_moves_by_chance_passes(final, tmp_path, monkeypatch):
    def flipped(self, name, pairs, photos):
        output = answer(self, name, pairs, photos)
        if name.startswith("probe"):
            output.embeddings.vectors[row : row + 1] *= -1
        return output

    answer = Runner.answer
    monkeypatch.setattr(Runner, "answer", flipped)
    for row in range(4):
        team(tmp_path / "entries/a", f"# {row}")
        assert final()["winners"] == ["a"]


def test_what_can_be_refused_is_refused_before_any_run(final, kit, photo_kit, steps, tmp_path):
    entries = team(tmp_path / "entries/a").parent
    decisions = put(tmp_path / "d.csv", "team,decision,reason\nb,exclude,Why")
    assert "no team is named" in final("--decisions", decisions, status=2)["error"]
    assert "no submissions" in final("--uploads", decisions, status=2)["error"]
    for words, message in (
        ([photo_kit, entries, "--out", tmp_path / "new"], "can hold no final"),
        ([kit, entries / "a", "--out", tmp_path / "new"], "a folder or a zip for each team"),
        ([kit, entries, "--out", entries / "out"], "among the entries"),
        ([kit, entries, "--out", tmp_path], "not an empty folder"),
    ):
        assert message in run_json("final", *words, status=2)["error"]
    twin = put(entries / "a.zip", "")
    assert "Keep one" in final(status=2)["error"]
    twin.unlink()
    (kit / "private/reserve/batches.json").write_text("{}")
    assert "each image's batch" in final(status=2)["error"]
    assert not steps and not (tmp_path / "out").exists()


def test_each_reference_is_read_once_for_all_teams(final, tmp_path, monkeypatch):
    folders, read = [], Reference.read
    monkeypatch.setattr(
        Reference, "read", lambda folder: folders.append(folder.name) or read(folder)
    )
    for name in "ab":
        team(tmp_path / "entries" / name, "1 / 0")
    assert len(final()["teams"]) == 2 and folders == ["reserve", "test"]
