"""`evaluate` against the bare matrix product and faiss's range search, on simulated vectors.

The people have as many images each as the 2020 challenge's do. faiss is optional: pip install
faiss-cpu.
"""

import argparse
import statistics
import sys
import tempfile
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import fairverify
from harness import FAIRVERIFY, Targets, real_annotations, run_once

NUMBERS, FMR = 512, 1e-3


def simulate(images):
    """Unit vectors, people and groups. Strangers of one group, and of one most, are more alike."""
    rng, real = np.random.default_rng(0), real_annotations()
    photos = rng.permutation(np.bincount(real.subjects.codes))
    photos = np.resize(photos, images)
    person = np.repeat(np.arange(images), photos)[:images]
    group = rng.choice(4, person.max() + 1, p=[0.45, 0.3, 0.15, 0.1])
    homes = rng.normal(size=(4, NUMBERS)) * np.array([0.2, 0.2, 0.25, 0.3])[:, None]
    centres = (rng.normal(size=(len(group), NUMBERS)) + homes[group]).astype(np.float32)
    vectors = rng.standard_normal((images, NUMBERS), np.float32)
    vectors *= rng.lognormal(0.1, 0.4, (images, 1)).astype(np.float32)
    vectors += centres[person]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors, person, np.array(list("abcd"))[group[person]]


def bare_product(vectors, rows=1024, columns=2048):
    """Each unordered pair once, into one buffer, and nothing done with it."""
    buffer = np.empty(rows * columns, np.float32)
    for top in range(0, len(vectors), rows):
        for left in range(top, len(vectors), columns):
            a, b = vectors[top : top + rows], vectors[left : left + columns]
            np.matmul(a, b.T, out=buffer[: len(a) * len(b)].reshape(len(a), len(b)))


def range_search(vectors, threshold):
    """It is told the threshold, and gives only the pairs above it, each twice."""
    import faiss

    index = faiss.IndexFlatIP(NUMBERS)
    index.add(vectors)
    index.range_search(vectors, threshold)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def whole_command(vectors, person, group):
    with tempfile.TemporaryDirectory() as scratch:
        ids, folder = [f"{image:07}" for image in range(len(person))], Path(scratch)
        np.savez(folder / "e.npz", ids=ids, embeddings=vectors)
        table = pd.DataFrame({"image": ids, "SUBJECT_ID": person, "group": group})
        table.to_csv(folder / "labels.csv", index=False)
        options = ["--labels", folder / "labels.csv", "--by", "group", "--device", "cpu"]
        return run_once([*FAIRVERIFY, "evaluate", folder / "e.npz", *options])


def challenge_size(targets, rounds):
    vectors, person, group = simulate(35_593)

    def evaluate():
        with warnings.catch_warnings(action="ignore"):
            return fairverify.evaluate(vectors, people=person, groups=group, device="cpu")

    found = evaluate().to_dict()
    print(f"{found['negative_pairs']:,} negative and {found['positive_pairs']:,} positive pairs")
    jobs = {"bare product": lambda: bare_product(vectors), "evaluate": evaluate}
    if find_spec("faiss"):
        threshold = found["systems"][0]["points"][0]["threshold"]
        jobs["faiss"] = lambda: range_search(vectors, threshold)
    runs = [{name: seconds(job) for name, job in jobs.items()} for _ in range(rounds)]
    times = {name: statistics.median(run[name] for run in runs) for name in jobs}
    times["the whole command"], megabytes = whole_command(vectors, person, group)
    for name, own in times.items():
        print(f"{name:<20}{own:6.1f} s{own / times['bare product']:6.2f} times")
    targets.check(
        "evaluate over the bare product", times["evaluate"] / times["bare product"], at_most=2
    )
    targets.check("the command's peak memory, in MB", megabytes, at_most=1000)


def large(targets):
    vectors, person, group = simulate(200_000)
    own, megabytes = whole_command(vectors, person, group)
    bare = seconds(lambda: bare_product(vectors))
    print(f"200,000 vectors: {own:.0f} s, which is {own / bare:.2f} times the bare product")
    targets.check("the command's peak memory, in MB", megabytes, at_most=3000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--large", action="store_true", help="also 200,000 vectors")
    options, targets = parser.parse_args(), Targets()
    challenge_size(targets, options.rounds)
    sys.stdout.flush()
    if options.large:
        large(targets)
    targets.finish()


if __name__ == "__main__":
    main()
