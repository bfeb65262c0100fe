"""`build`, `rank` and `verify` at full size, beside the time of scoring one phase."""

import io
import json
import os
import tempfile
from pathlib import Path

import numpy as np
from numpy.random import RandomState
from PIL import Image

from fairverify import Reference
from fairverify.demo.simulate import Verifier
from fairverify.io.template import write_pairs
from fairverify_organizer.building.images import FILE_TIME
from harness import ANNOTATIONS, FAIRVERIFY, Targets, race, run_once, write_wide_phase


def score_time(submission, reference):
    return race({"score": [*FAIRVERIFY, "score", submission, "--reference", reference]}, 3)[
        "score"
    ][0]


def building(folder, targets):
    kit = folder / "kit"
    seconds, _ = run_once([*FAIRVERIFY, "build", ANNOTATIONS, "--out", kit, "--seed", 0])
    score = score_time(kit / "starting_kit/template_test.csv", kit / "reference_data/test")
    print(f"build {seconds:.1f} s, score {score:.2f} s")
    targets.check("build / score", seconds / score, at_most=20)
    return kit / "reference_data/test", Reference.load(kit / "reference_data/test")


def ranking(folder, path, reference, targets):
    teams, rng = folder / "teams", RandomState(0)
    scores = {
        f"team{n}": Verifier(2.5 + n / 100).scores(reference.people, 0.0, rng) for n in range(3)
    }
    for name, values in (
        scores | {"constant": np.ones(len(reference)), "random": rng.rand(len(reference))}
    ).items():
        write_pairs(teams / f"{name}.zip", reference.template, values.round(6))
    for n in range(3, 47):  # copies cost as much to rank, and less to make
        (teams / f"team{n}.zip").hardlink_to(teams / f"team{n % 3}.zip")
    (teams / "broken.zip").write_text("broken")
    seconds, megabytes = run_once(
        [*FAIRVERIFY, "rank", teams, "--reference", path, "--csv", folder / "rank.csv"]
    )
    unranked = sorted(
        line.split(",")[0]
        for line in (folder / "rank.csv").read_text().splitlines()
        if line.split(",")[1] == ""
    )
    print(f"rank of 50 submissions: {seconds:.0f} s; unranked: {unranked}")
    targets.check("rank, MB", megabytes, at_most=2000)


def verifying(folder, targets):
    reference = write_wide_phase(folder / "reference")
    photo = io.BytesIO()
    Image.effect_noise((250, 250), 12).convert("RGB").save(photo, "JPEG")
    (folder / "images").mkdir()
    for name in reference.images.ids:
        (folder / "images" / f"{name}.jpg").write_bytes(photo.getvalue())
    (folder / "entry").mkdir()
    (folder / "entry/entry.yaml").write_text(
        "predict: awk -F, -v OFS=, 'NR > 1 { $3 = sprintf(\"%.17f\", rand()) } 1' {template} "
        "> {output}"
    )
    submission = folder / "reference/predictions.csv"
    inputs = [
        "--submission",
        submission,
        "--reference",
        folder / "reference",
        "--images",
        folder / "images",
    ]
    score = score_time(submission, folder / "reference")

    def own_time(out):
        command = [*FAIRVERIFY, "verify", folder / "entry", *inputs, "--out", out]
        seconds, _ = run_once(command, status=1)  # random scores: the verdict is "differs"
        record = json.loads((out / "verification.json").read_text())
        return seconds - sum(step["seconds"] for step in record["steps"])

    os.sync()
    copied = own_time(folder / "copied")
    for path in (folder / "images").iterdir():  # as `build` leaves them
        os.utime(path, (FILE_TIME, FILE_TIME))
    os.sync()
    linked = own_time(folder / "linked")
    print(f"verify's own time: {linked:.1f} s, or {copied:.1f} s with copying; score {score:.2f} s")
    targets.check("verify's own time / score, a kit's images", linked / score, at_most=10)
    targets.check("verify's own time / score, other images", copied / score, at_most=10)


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        verifying(Path(scratch), targets)
        ranking(Path(scratch), *building(Path(scratch), targets), targets)
    targets.finish()


if __name__ == "__main__":
    main()
