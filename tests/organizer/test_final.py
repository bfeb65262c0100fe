"""`fairverify final`, on generated pictures. Teams differ in how they cheat or fail."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from fairverify import FairverifyError
from fairverify.kit.outputs import sha256_of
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
BAR = '{"accuracy": 0.6, "bias_positive": 1, "bias_negative": 1}'


def team(folder, code=""):
    put(folder / "run.py", PROGRAM.replace("CODE", code))
    put(folder / "entry.yaml", "embed: python run.py {images} {output}")
    put(folder / "fact_sheet.md", "Thumbnails.")
    return folder


@pytest.fixture
def kit(final_kit, tmp_path):
    kit = shutil.copytree(final_kit, tmp_path / "kit")
    put(kit / "private/reserve/baseline.json", BAR)
    return kit


@pytest.fixture
def final(kit, tmp_path):
    def run(*options, status=0):
        words = [kit, tmp_path / "entries", "--out", tmp_path / "out", *options]
        found = run_json("final", *words, status=status)
        return found | {"rows": {row["team"]: row for row in found.get("teams", ())}}

    return run


@pytest.fixture
def steps(monkeypatch):
    """The names of the runs that are started."""
    names, answer = [], Runner.answer
    monkeypatch.setattr(
        Runner, "answer", lambda self, name, data: names.append(name) or answer(self, name, data)
    )
    return names


def test_no_run_sees_a_pair_and_the_scores_are_numpys(final, kit, tmp_path, browse):
    team(tmp_path / "entries/<b>spy", SPY)
    found = final("--baseline", team(tmp_path / "entries/weak", "vectors = vectors[:, :2] + 1e-3"))
    reserve = kit / "private/reserve"
    pairs = pd.read_csv(reserve / "pairs.csv").to_numpy()
    person = pd.read_csv(kit / "private/key.csv", index_col=0).SUBJECT_ID
    by_hash = {sha256_of(path): int(path.stem) for path in kit.rglob("*.jpg")}
    logs = {log.stem: log.read_text() for log in tmp_path.glob("out/runs/*/*/*.log")}
    seen = {name: [by_hash[h] for h in log.split("saw")[1].split()] for name, log in logs.items()}
    for images in seen.values():
        assert person[images].is_unique and not np.isin(pairs, images).all(axis=1).any()
    assert len(seen.pop("probe")) in map(len, seen.values()) and len(seen) == 12
    assert sorted(np.concatenate(list(seen.values()))) == sorted(set(pairs.ravel()))

    def embedded(image):
        pixels = np.array(Image.open(reserve / f"images/{image}.jpg").resize((3, 3)), float).ravel()
        pixels -= pixels.mean()
        return pixels / np.linalg.norm(pixels), pixels[0] / 10_000

    scores = [a @ b - x - y for (a, x), (b, y) in (map(embedded, pair) for pair in pairs)]
    is_mated = [person[a] == person[b] for a, b in pairs]
    assert found["rows"]["<b>spy"]["accuracy"] == pytest.approx(roc_auc_score(is_mated, scores))
    assert [(row["team"], row["position"]) for row in found["teams"]] == [("<b>spy", 1)]
    assert 0.6 != found["baseline"]["accuracy"] < found["rows"]["<b>spy"]["accuracy"]
    assert json.loads((tmp_path / "out/ranking.json").read_text())["teams"] == found["teams"]
    assert "<b>spy" in browse(tmp_path / "out/ranking.html").inner_text(".finding")


def test_one_teams_failure_stops_nothing(final, tmp_path):
    entries = tmp_path / "entries"
    honest = team(entries / "honest")
    put(entries / "zipped.zip", zipped({f"top/{p.name}": p.read_text() for p in honest.iterdir()}))
    team(entries / "centrer", "vectors -= 0.9 * vectors.mean(axis=0)")
    team(entries / "crasher", "1 / 0")
    team(entries / "ragged", "vectors = vectors[:, : 9 + len(paths)]")
    team(entries / "banned", "1 / 0")
    shutil.copytree(EXAMPLE, entries / "pairs")
    put(entries / "junk.zip", "junk")
    put(entries / "notes.txt", "")
    found = final(
        "--decisions", put(tmp_path / "d.csv", "team,decision,reason\nbanned,exclude,Why")
    )
    assert found["winners"] == ["honest", "zipped"] == found["too_close"]
    for name, reason in {
        "centrer": "failed the independence probe",
        "crasher": "ZeroDivisionError",
        "ragged": "differ in length",
        "banned": "excluded: Why",
        "pairs": "no embed command",
        "junk": "cannot be unpacked",
    }.items():
        row = found["rows"][name]
        assert row["position"] is None and reason in str(row["reasons"] + row["notes"])
    assert "Passed over 'notes.txt'" in str(found["warnings"])
    assert not (tmp_path / "out/runs/banned").exists()
    assert (
        "reserve is too small to tell honest and zipped"
        in (tmp_path / "out/ranking.html").read_text()
    )


def test_it_resumes_and_runs_only_what_changed(final, kit, steps, tmp_path, monkeypatch):
    code, answer = team(tmp_path / "entries/a"), Runner.answer

    def stopped(self, name, data):
        if name == "batch-5":
            raise KeyboardInterrupt
        return answer(self, name, data)

    with monkeypatch.context() as patch:
        patch.setattr(Runner, "answer", stopped)
        run_cli("final", kit, code.parent, "--out", tmp_path / "out", status=1)
    first = final()["rows"]["a"]
    assert steps == [*(f"batch-{number}" for number in range(1, 13)), "probe"]
    image = pd.read_csv(kit / "private/reserve/images.csv").TEMPLATE_ID[0]
    run_cli("amend", kit, put(tmp_path / "c.csv", f"ACTION,TEMPLATE_ID\nwithdraw,{image}"))
    assert "no scores on the reserve" in final(status=2)["error"]
    put(kit / "private/reserve/baseline.json", BAR)
    amended = final()["rows"]["a"]
    assert amended["before_errata"][0]["accuracy"] == first["accuracy"] != amended["accuracy"]
    assert len(steps) == 13
    team(code, "1 / 0")
    assert final()["winners"] == final()["winners"] == [] and len(steps) == 14
    final("--timeout", 99)
    assert len(steps) == 15


def test_a_fault_of_the_machine_holds_the_prize_back(final, tmp_path, monkeypatch):
    def unreachable(*_):
        raise FairverifyError("pip could not reach its index.")

    team(tmp_path / "entries/b")
    put(team(tmp_path / "entries/a") / "entry.yaml", "embed: x {output}\nrequirements: [x]")
    monkeypatch.setattr(Runner, "install", unreachable)
    found = final(status=2)
    assert (found["winners"], found["undecided"], found["rows"]["b"]["position"]) == ([], ["a"], 1)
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
    found = final("--uploads", source)
    assert {name: row["reasons"] for name, row in found["rows"].items()} == {
        "honest": [],
        "absent": ["no valid test submission"],
        "other": ["verification failed: differs"],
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
