"""What `mitigate` does for held-out people, on real face models; and its memory at full size."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import fairverify
from faces import MODELS, lfw, vectors
from fairverify.importing.split import split_annotations
from fairverify.io.embeddings import Embeddings
from harness import FAIRVERIFY, Targets, real_annotations, run_once

FMR = 0.01


def figures(submission, reference):
    scored = fairverify.score(submission, reference)
    embeddings = Embeddings.load(submission)
    scores, _ = embeddings.pair_scores(reference.template)
    negative = ~reference.design.positive
    wrong, group = (
        scores[negative] > np.quantile(scores[negative], 1 - FMR),
        reference.design.group[negative],
    )
    rates = (np.bincount(group, wrong) + 0.5) / np.bincount(group)
    return [
        1 - scored.accuracy,
        scored.bias_positive,
        scored.bias_negative,
        rates.max() / rates.min(),
    ]


def held_out(model, splits, first_seed, scratch):
    """Mean figures before and after, over splits of the people in half; and what was chosen."""
    from click.testing import CliRunner

    from fairverify.cli import root

    plain, mended, saved = (scratch / f"{name}.npz" for name in ("plain", "mended", "saved"))
    Embeddings(lfw().ids, vectors(model)).write(plain, force=True)
    rows, chosen = [], Counter()
    for seed in range(first_seed, first_seed + splits):
        if not (folder := scratch / str(seed)).exists():
            split_annotations(scratch / "annotations.csv", folder, None, 0.5, 200_000, seed)
        words = [
            plain,
            "--train",
            plain,
            "--annotations",
            folder / "train_annotations.csv",
            "--out",
            mended,
            "--save",
            saved,
        ]
        done = CliRunner().invoke(root, ["mitigate", *map(str, words), "--force"])
        assert not done.exit_code, done.output
        chosen[Embeddings.load(mended).about["correction"]] += 1
        reference = fairverify.Reference.load(folder)
        rows.append([figures(path, reference) for path in (plain, mended)])
    return *np.mean(rows, axis=0), chosen


def peak_memory(scratch):
    """Simulated vectors for the 2020 challenge's 100,186 training images."""
    images, rng = real_annotations(), np.random.default_rng(0)
    images.write(scratch / "large/annotations.csv", np.arange(len(images.ids)))
    people = rng.standard_normal((len(images.subjects.words), 512), np.float32)
    train = people[images.subjects.codes] + 2 * rng.standard_normal(
        (len(images.ids), 512), np.float32
    )
    Embeddings(images.ids, train).write(scratch / "train.npz")
    Embeddings([f"new{n}" for n in range(35_000)], train[:35_000]).write(scratch / "new.npz")
    words = ["--train", scratch / "train.npz", "--annotations", scratch / "large/annotations.csv"]
    return run_once(
        [*FAIRVERIFY, "mitigate", scratch / "new.npz", *words, "--out", scratch / "out.npz"]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--models", nargs="+", default=MODELS, help="names, or .npz files")
    options, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        lfw().write(scratch / "annotations.csv", np.arange(len(lfw().ids)))
        for model in options.models:
            before, after, chosen = held_out(model, options.splits, options.first_seed, scratch)
            print(f"\n{model}: chose {dict(chosen)}")
            limits = (1, 1.05, 0.5) if model == "mobilefacenet_casia" else (1.05,) * 3
            names = ("1 - AUC", "positive bias", "negative bias")
            for name, ratio, most in zip(names, after / before, limits, strict=False):
                targets.check(f"  {name}, after / before", ratio, at_most=most)
            print(f"  highest FMR over lowest, at {FMR:.0%}: {before[3]:.1f} to {after[3]:.1f}")
        seconds, megabytes = peak_memory(scratch)
        targets.check(
            f"100,000 to fit and 35,000 to correct ({seconds:.0f} s), MB", megabytes, at_most=2000
        )
    targets.finish()


if __name__ == "__main__":
    main()
