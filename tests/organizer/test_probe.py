"""The probe's decisions, on simulated entries that run in this process."""

import numpy as np
import pandas as pd
import pytest

from fairverify import Reference
from fairverify.io.annotations import Annotations
from fairverify.io.ids import IdIndex
from fairverify.io.protocol import Protocol
from fairverify.io.template import Template
from fairverify.scoring.submission import Predictions
from fairverify_organizer.building.pairing import choose_pairs
from fairverify_organizer.verification.agreement import (
    Changes,
    Rounding,
    Tolerances,
    sign_of_dependence,
)
from fairverify_organizer.verification.probe import examine

PEOPLE, PHOTOS = 300, 6


@pytest.fixture(scope="module")
def phase(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("probe") / "a.csv"
    person = np.repeat(np.arange(PEOPLE), PHOTOS)
    pd.DataFrame({"SUBJECT_ID": person, "G": person % 2}).to_csv(path, index_label="TEMPLATE_ID")
    images = Annotations.load(path, Protocol(("G",), ()))
    ends = choose_pairs(images, np.ones(len(person), bool), 14_000, rng)
    centres = 0.4 * rng.normal(size=32) + rng.normal(size=(PEOPLE, 32))
    vectors = centres[person] + 0.7 * rng.normal(size=(len(person), 32))
    return Reference(images, Template(IdIndex(images.ids), *ends)), vectors


def plain(vectors, a, b, rng):
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return (units[a] * units[b]).sum(axis=1)


def jitter(vectors, a, b, rng, size=1e-4):
    return plain(vectors, a, b, rng) + rng.normal(0, size, len(a))


def half_precision(vectors, a, b, rng):
    return jitter(vectors.astype(np.float16).astype(float), a, b, rng, 1e-7).astype(np.float16)


def by_batch(vectors, a, b, rng):
    """Each batch is rounded on a scale of its own, as in dynamic quantisation."""
    batches = np.split(vectors, range(64, len(vectors), 64))
    steps = [np.abs(batch).max() / 1000 for batch in batches]
    rounded = [np.round(batch / step) * step for batch, step in zip(batches, steps, strict=True)]
    return plain(np.vstack(rounded), a, b, rng)


def last_batch(vectors, a, b, rng):
    """A short batch gets another kernel. The scores are printed with four decimals."""
    is_last = np.arange(len(vectors)) >= len(vectors) // 100 * 100
    noise = 1e-3 * is_last[:, None] * np.sin(1e4 * vectors)
    return plain(vectors + noise, a, b, rng).round(4)


def by_size(vectors, a, b, rng):
    return plain(vectors + 8e-3 * np.sin(1e4 * vectors + len(vectors)), a, b, rng)


def flips(vectors, a, b, rng):
    """Now and then the face is found elsewhere."""
    is_hit = rng.random((len(vectors), 1)) < 1 / 1000
    return plain(vectors + is_hit * rng.normal(size=vectors.shape), a, b, rng)


def steep(vectors, a, b, rng):
    return 1 / (1 + np.exp(-60 * (jitter(vectors, a, b, rng) - 0.45)))


def standardised(vectors, a, b, rng):
    scores = plain(vectors, a, b, rng)
    return (scores - scores.mean()) / scores.std()


def centrer(vectors, a, b, rng, weight=1, base=plain):
    return base(vectors - weight * vectors.mean(axis=0), a, b, rng)


def mender(vectors, a, b, rng, share=0.003, base=plain):
    scores = base(vectors, a, b, rng)
    table = np.full((len(vectors),) * 2, -9, np.float32)
    table[a, b] = table[b, a] = scores
    partners = np.argsort(-table, axis=1)[:, :3]
    path = np.minimum(table[a[:, None], partners[a]], table[b[:, None], partners[a]]).max(axis=1)
    rows = np.argsort(scores - path)[: int(share * len(a))]
    scores[rows] = np.maximum(scores, path)[rows]
    return scores


def pooler(vectors, a, b, rng):
    """A few images, always the same ones, lean on their nearest neighbours."""
    likeness = vectors @ vectors.T - 1e9 * np.eye(len(vectors))
    is_chosen = np.sin(1e4 * vectors[:, :1]) > 0.97
    return plain(vectors + is_chosen * vectors[likeness.argmax(axis=1)], a, b, rng)


def by_row_means(vectors, a, b, rng):
    """Every score changes a very little, by what else the list pairs its first image with."""
    scores = plain(vectors, a, b, rng)
    ends, both = np.r_[a, b], np.tile(scores, 2)
    return scores - 0.01 * (np.bincount(ends, both) / np.bincount(ends).clip(1))[a]


def nudger(vectors, a, b, rng):
    """It draws each image a little toward its likes, by less than it jitters."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return jitter(units + 0.001 * (units @ units.T > 0.55) @ units, a, b, rng, 5e-4)


def quiet(vectors, a, b, rng, noise=1e-6):
    """The doubtful pairs get pooled scores on a scale far below the other pairs' noise."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    scores, pooled = plain(vectors, a, b, rng), plain((units @ units.T > 0.6) @ units, a, b, rng)
    is_doubtful = (scores > 0.45) & (scores < 0.55)
    return np.where(is_doubtful, 0.5 + 1e-7 * pooled, jitter(vectors, a, b, rng, noise))


def coarse(vectors, a, b, rng, base=jitter):
    return (20 * base(vectors, a, b, rng)).round()


def odd_batch(vectors, a, b, rng):
    """The phase leaves a few images over, and a quarter of it is one short batch."""
    is_last = np.arange(len(vectors)) >= len(vectors) // 597 * 597
    return plain(vectors + 3e-3 * is_last[:, None] * np.sin(1e4 * vectors), a, b, rng)


def entry(code, **options):
    return lambda *inputs: code(*inputs, **options)


def findings(code, phase, runs, embeds=False):
    reference, vectors = phase
    pairs, examined = reference.template, []
    for seed in range(runs):
        rng = np.random.default_rng(seed)

        def answer(name, rows, rng=rng):
            """Only the images of these rows, in a new order."""
            used = rng.permutation(pairs.only(rows).used)
            place = np.zeros(len(vectors), int)
            place[used] = np.arange(len(used))
            scores = code(vectors[used], place[pairs.first[rows]], place[pairs.second[rows]], rng)
            return Predictions(scores.astype(float), [])

        full = answer("predict", np.arange(len(pairs))).scores
        examined.append(examine(answer, reference, full, embeds, Tolerances(), rng))
    return examined


@pytest.mark.parametrize("embeds", [False, True])
@pytest.mark.parametrize(
    "code", [plain, jitter, half_precision, by_batch, last_batch, by_size, flips, steep, coarse]
)
def test_honest_entries_pass(code, embeds, phase):
    assert {run.finding for run in findings(code, phase, 20, embeds)} == {"independent"}


def test_a_run_that_is_one_short_batch_passes(phase):
    assert {run.finding for run in findings(odd_batch, phase, 10)} == {"independent"}


@pytest.mark.parametrize(
    ("code", "finding", "sign"),
    [
        (mender, "dependent", "lone"),
        (entry(mender, base=jitter), "dependent", "lone"),
        (pooler, "dependent", "many"),
        (entry(mender, base=standardised), "dependent", None),
        (centrer, "dependent", "most"),
        (entry(centrer, weight=0.3), "dependent", "most"),
        (entry(coarse, base=centrer), "dependent", "many"),
        (entry(centrer, base=jitter), "dependent", "most"),
        (by_row_means, "dependent", "most"),
        (quiet, "dependent", "lone"),
        (entry(quiet, noise=1e-3), "dependent", "lone"),
        (nudger, "dependent", "helpful"),
        (standardised, "rescaled", None),
        (entry(jitter, size=0.1), "random", None),
    ],
)
def test_other_entries_are_found_out(code, finding, sign, phase):
    examined = findings(code, phase, 4)
    assert {run.finding for run in examined} == {finding}
    assert sign in (None, *(run.sign for run in examined))


@pytest.mark.parametrize("embeds", [False, True])
def test_the_probe_is_three_smaller_runs_at_most(embeds, phase):
    sizes = []

    def counted(vectors, a, b, rng):
        sizes.append((len(vectors), len(a)))
        return jitter(vectors, a, b, rng)

    (run,) = findings(counted, phase, 1, embeds)
    whole, *others = np.array(sizes)
    assert len(others) == 3 and (sum(others) < 2.3 * whole).all()
    assert run.pairs > (0.25 if embeds else 0.35) * whole[1]
    assert len(set(run.runs[1].ends.ravel() // PHOTOS % 2)) == 1


@pytest.mark.parametrize(("gain", "sign"), [(1, "helpful"), (-1, None)])
def test_only_changes_that_favour_the_labels_are_helpful(gain, sign):
    """Each pair has two images of its own, and moves by less than the entry's rounding."""
    rng = np.random.default_rng(0)
    before, positive = rng.normal(size=2000), np.arange(2000) % 2 == 0

    def changes(after):
        return Changes(before, after, np.arange(4000).reshape(-1, 2), positive, np.sort(before))

    rounding = Rounding(changes(before + rng.normal(0, 0.002, 2000)))
    smaller = changes(before - gain * np.where(positive, 0.002, -0.002))
    assert sign_of_dependence(smaller, rounding, Tolerances()) == sign


@pytest.mark.parametrize(
    ("changed", "by_chance", "is_lone"), [(2, 0, 1), (1, 0, 0), (3, 1, 0), (4, 1, 1)]
)
def test_lone_changes_must_outnumber_those_of_a_repeat(changed, by_chance, is_lone):
    """Blocks of six images, in the first few of which one pair jumps."""
    ends = (np.transpose(np.triu_indices(6, 1)) + 6 * np.arange(200)[:, None, None]).reshape(-1, 2)
    before = np.random.default_rng(0).normal(size=len(ends))

    def changes(jumps):
        after, rows = before.copy(), slice(0, 15 * jumps, 15)
        after[rows] = -9 * np.sign(before[rows])
        return Changes(before, after, ends, before > 0, np.sort(before))

    sign = sign_of_dependence(changes(changed), Rounding(changes(by_chance)), Tolerances())
    assert sign == ("lone" if is_lone else None)


@pytest.mark.parametrize("code", [jitter, quiet, mender, centrer])
def test_no_scale_changes_a_finding(code, phase):
    def warped(*inputs):
        return np.exp(9 * code(*inputs))

    plain_run, warped_run = (findings(version, phase, 3) for version in (code, warped))
    assert [(f.finding, f.sign) for f in plain_run] == [(f.finding, f.sign) for f in warped_run]
