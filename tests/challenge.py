"""A whole challenge, played through the commands. Teams differ in how they cheat or fail."""

import shutil
import subprocess
import sys
from pathlib import Path

import fairverify
from support import put, run_cli, run_json, zipped

# One program for every team. It follows `model.py`, whose `embed(paths)` gives unit vectors.
PROGRAM = """
import csv, shutil, sys
from pathlib import Path
import numpy as np
from model import embed

kind, images, *template, output = sys.argv[1:]
if kind == "replayer" and Path("stored").exists():
    sys.exit(not shutil.copyfile("stored", output))
paths = sorted(Path(images).iterdir())
ids, vectors = [path.stem for path in paths], embed(paths)
place = {name: row for row, name in enumerate(ids)}
pairs = [row[:2] for row in csv.reader(open(template[0]))][1:] if template else []
ends = np.array([[place[name] for name in pair] for pair in pairs], int).reshape(-1, 2)
cosines = vectors @ vectors.T
if kind == "pooler":  # over each image's best partners in the list, or with no list, in the folder
    listed = np.eye(len(ids), dtype=bool) | (not template)
    listed[ends[:, 0], ends[:, 1]] = listed[ends[:, 1], ends[:, 0]] = True
    best = np.argsort(-np.where(listed, cosines, -2), axis=1)[:, :3]
    vectors = (vectors[best] * np.take_along_axis(listed, best, 1)[..., None]).sum(axis=1)
if kind == "clusterer":
    from scipy.cluster.hierarchy import fcluster, linkage
    cluster = fcluster(linkage(vectors, "average", "cosine"), len(ids) // 4 + 1, "maxclust")
    vectors = vectors + [vectors[cluster == code].mean(axis=0) for code in cluster]
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
with open(output, "wb") as file:
    if template:
        rows = (f"{a},{b},{vectors[place[a]] @ vectors[place[b]]}\\n" for a, b in pairs)
        file.write(("TEMPLATE_ID1,TEMPLATE_ID2,SCORE\\n" + "".join(rows)).encode())
    else:
        np.savez(file, ids=ids, embeddings=vectors)
"""
TEAMS = ("honest", "pooler", "clusterer", "replayer", "broken", "late")  # in the order they submit


def enter(folder, kit, form, kind, model):
    """Write a team's code, run it as the team would, and return the zip that it uploads."""
    code, template = folder / "code" / kind, kit / "starting_kit/template_test.csv"
    shutil.copytree(model, code)
    put(code / "entry.py", PROGRAM)
    key, slot, inputs = (
        ("predict", "{template} ", [template]) if form == "pairs" else ("embed", "", [])
    )
    put(code / "entry.yaml", f"{key}: python entry.py {kind} {{images}} {slot}{{output}}")
    output = code / ("predictions.csv" if form == "pairs" else "embeddings.npz")
    subprocess.run(
        [sys.executable, "entry.py", kind, kit / "images/test", *inputs, output],
        cwd=code,
        check=True,
    )
    upload = folder / f"{kind}.zip"
    if kind == "broken":
        put(upload, zipped({output.name: output.read_bytes()[:500]}))
    else:
        run_cli("pack", output, "--template", template, "--out", upload)
    output.rename(code / "stored")
    return upload


def play(folder: Path, annotations, photos, form, models, python=sys.executable):
    """`models` has a folder with model.py for each team and the baseline. Returns `rank ...`."""
    kit, bundle, downloads = folder / "kit", folder / "bundle.zip", folder / "downloads"
    options = ["--images", photos, "--submit", form, "--start", "2027-01-01", "--seed", 1]
    run_cli("build", annotations, *options, "--split", "50/25/25", "--reserve", 0, "--out", kit)
    test = ["--reference", kit / "reference_data/test"]
    bar = enter(folder, kit, form, "baseline", models["baseline"])
    put(kit / "reference_data/test/baseline.json", run_cli("score", bar, *test, "--json").stdout)
    run_cli("bundle", kit, "--out", bundle)
    rehearse = ["rehearse", "--python", python, "--phase", "test", bundle]
    listed, uploads = ["Submission ID,File Name,Owner,Created When,Status,Phase"], {}
    for number, team in enumerate(TEAMS, 11):
        upload = enter(folder, kit, form, team, models[team])
        day, status = (
            ("2031-03-05" if team == "late" else "2027-03-05"),
            "Failed" if team == "broken" else "Finished",
        )
        if team in ("honest", "broken"):
            rehearsal = run_json(*rehearse, upload, status=int(team == "broken"))
            assert team == "broken" or (rehearsal["blind"], rehearsal["accuracy"]) == (True, None)
        uploads[team] = put(
            downloads / f"{number}_{team}_PhaseId2_{day}:{number}-00_entry.zip", upload.read_bytes()
        )
        listed.append(f"{number},entry.zip,{team},{day}T10:{number}:00Z,{status},Test")
        put(folder / "sheets" / f"{team}.md", "Our method.")
    for team in TEAMS[:4]:
        words = [folder / "code" / team, "--submission", uploads[team], *test, "--team", team]
        run_cli(
            "verify",
            *words,
            "--images",
            kit / "images/test",
            "--out",
            folder / "records" / team,
            status=int(team == "replayer"),
        )
    # The erratum comes after verification, so the records must outlive it.
    corrections = folder / "corrections.csv"
    run_cli("suspects", uploads["honest"], *test, "--corrections", corrections)
    header, *rows = corrections.read_text().splitlines()
    if not (rows and rows[0].split(",")[1]):  # no photo is suspect, so any will do
        rows.insert(0, f",{fairverify.Reference.load(test[1]).images.ids[0]},,,,")
    put(corrections, "\n".join([header, "withdraw" + rows[0], *rows[1:]]))
    assert (
        run_json("amend", kit, corrections, "--baseline-entry", bar)["splits"]["test"]["baseline"]
        == "redone"
    )
    run_cli("bundle", kit, "--out", bundle, "--force")
    assert run_json(*rehearse, uploads["honest"])["blind"]
    return [
        "rank",
        downloads,
        *test,
        *("--submissions", put(folder / "submissions.csv", "\n".join(listed))),
        *("--verifications", folder / "records", "--fact-sheets", folder / "sheets"),
    ]
