"""Whole-process time and memory of `fairverify score`, beside pandas and two peers."""

import argparse
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from fairverify import Reference
from fairverify.demo.simulate import Verifier
from fairverify.io.ids import IdIndex
from fairverify.io.template import Template, write_pairs
from fairverify.scoring.submission import byte_limit
from harness import (
    Targets,
    race,
    random_pairs,
    run_once,
    score_command,
    write_phase,
    write_predictions,
    write_text_phase,
)


def bombs(folder, limit):
    """Zips that expand past the limit: one says so, and one claims to be just under it."""
    honest, lying = folder / "honest.zip", folder / "lying.zip"
    with (
        zipfile.ZipFile(honest, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("predictions.csv", "w") as member,
    ):
        for _ in range(100):
            member.write(b"1,2,0.5\n" * 1_250_000)
    data = bytearray(honest.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, limit)
    lying.write_bytes(data)
    return honest, lying


def against_pandas(title, folder, file, targets=None):
    """Print each depth of scoring as a multiple of pandas' bare read. Returns `score`'s seconds."""
    read = "import pandas, sys; [pandas.read_csv(path) for path in sys.argv[1:]]"
    # Each bound is the figure in docs/performance.md, with 30% of room for a machine's drift.
    depths = {
        "score": ([], 4),
        "--intervals": (["--intervals"], 5.6),
        "--report": (["--report", folder / "report.html", "--force"], 14),
    }
    found = race(
        {"pandas": [sys.executable, "-c", read, folder / "pairs.csv", folder / file]}
        | {name: score_command(folder, *words, file=file) for name, (words, _) in depths.items()}
    )
    pandas, _ = found["pandas"]
    print(f"{title}: pandas reads the two files in {pandas:.2f} s")
    for name, (_, most) in depths.items():
        seconds, megabytes = found[name]
        if targets:
            targets.check(f"  {name} / pandas", seconds / pandas, at_most=most)
            targets.check(f"  {name}, MB", megabytes, at_most=600)
        else:
            print(f"  {name}: {seconds / pandas:.2f} times pandas, {megabytes:.0f} MB")
    return found["score"][0]


def write_groups(folder, source, groups):
    """The same pairs, with their people dealt to many groups under one condition."""
    images = pd.read_csv(source / "images.csv")
    rng = np.random.RandomState(0)
    subject = pd.factorize(images.SUBJECT_ID)[0]
    images["GROUP"] = subject % groups
    folder.mkdir()
    images.to_csv(folder / "images.csv", index=False)
    (folder / "protocol.json").write_text('{"protected": ["GROUP"], "legitimate": ["GLASSES"]}')
    pairs = random_pairs(subject, images.GROUP.to_numpy(), 300_000, rng)
    write_pairs(
        folder / "pairs.csv", Template(IdIndex(images.TEMPLATE_ID.astype(str).tolist()), *pairs)
    )
    reference = Reference.load(folder)
    write_predictions(
        folder / "predictions.csv", reference, Verifier().scores(reference.people, 0.0, rng)
    )
    return score_command(folder, "--report", folder / "report.html", "--force")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all-cells", action="store_true", help="run the peers in full (slow)")
    options = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        one, text, ten = (Path(scratch, name) for name in ("one", "text", "ten"))
        reference = write_phase(one, 1_000_000)
        write_text_phase(text)
        write_phase(ten, 10_000_000)
        seconds = against_pandas("integer ids", one, "predictions.csv", targets)
        against_pandas("shuffled rows", one, "shuffled.csv")
        against_pandas("text ids", text, "predictions.csv")
        sizes = race({"one": score_command(one), "ten": score_command(ten)}, rounds=3)
        targets.check("ten million / one million", sizes["ten"][0] / sizes["one"][0], at_most=12)
        print(f"ten million pairs: {sizes['ten'][1]:.0f} MB")
        many = race({n: write_groups(Path(scratch, str(n)), one, n) for n in (50, 500)}, rounds=1)
        print(f"a report on 50 groups: {many[50][0]:.1f} s")
        targets.check("500 groups / 50 groups", many[500][0] / many[50][0], at_most=10)
        for bomb in bombs(one, byte_limit(reference.template)):
            taken, peak = run_once(score_command(one, file=bomb.name), status=1)
            targets.check(f"refusing a 1 GB member, {bomb.stem} header, s", taken, at_most=2)
            targets.check(f"refusing a 1 GB member, {bomb.stem} header, MB", peak, at_most=300)
        for peer in ("sklearn", "fairlearn"):
            command = [sys.executable, Path(__file__).with_name("peers.py"), peer, one]
            answer = subprocess.check_output(
                command + ([] if options.all_cells else ["60"])
            ).split()
            total, ranked, cells = float(answer[0]), int(answer[1]), int(answer[2])
            how = "in full" if ranked == cells else f"extrapolated from {ranked}"
            print(
                f"{peer}: {total:.0f} s for {cells} cells, {how}: {total / seconds:.0f} times score"
            )

    targets.finish()


if __name__ == "__main__":
    main()
