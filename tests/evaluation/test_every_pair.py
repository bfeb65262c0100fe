"""Every count of `evaluate` is the one that the whole matrix gives in double precision."""

import gc
import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import fairverify
from all_pairs import AllPairs, crowd, evaluated
from fairverify import FairverifyError
from fairverify.evaluation import planning, study
from fairverify.metrics.matcher import Matcher
from fairverify.metrics.sweep import gpu as gpu_sweep
from fairverify.metrics.sweep import tail
from fairverify.metrics.sweep import tiles as sweep

METRICS = ["cosine", "euclidean"]


@pytest.fixture(autouse=True)
def _small_tiles(monkeypatch):
    """So that a few hundred images take many tiles, and only a part of their pairs is kept."""
    monkeypatch.setattr(sweep, "_ROWS", 48)
    monkeypatch.setattr(sweep, "_COLUMNS", 80)
    monkeypatch.setattr(sweep, "_SAMPLE", 100)
    monkeypatch.setattr(tail, "_SPARE_PAIRS", 20)


def held_to_numpy(vectors, people, groups, metric="cosine", offsets=None, **options):
    given = fairverify.Embeddings(range(len(people)), vectors, offsets)
    options = {"fmr": [0.01, 0.05, 0.001]} | options
    found = evaluated(given, people, groups, metric=metric, **options).to_dict()
    plain = AllPairs(vectors, people, groups, metric, 0 if offsets is None else offsets)
    plain.check(found["systems"][0])
    return found, plain


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("seed", range(8))
def test_against_the_whole_matrix(seed, metric):
    vectors, people, groups = crowd(seed)
    rng = np.random.default_rng(seed)
    groups[rng.random(len(groups)) < 0.05] = None
    groups[rng.random(len(groups)) < 0.03] = "b"  # some people are then in two groups
    vectors[rng.random(len(groups)) < 0.02 * (seed % 2)] = np.nan
    vectors = vectors.astype([np.float64, np.float32, np.float16][seed % 3])
    found, plain = held_to_numpy(
        vectors, people, groups, metric, threshold=0.8 if metric == "cosine" else 2
    )
    assert found["systems"][0]["failures"]["images"] == np.isnan(vectors[:, 0]).sum()
    for row in found["groups"]:
        own, pairs = groups == row["group"], plain.between(row["group"], row["group"])
        assert (row["people"], row["images"]) == (len(set(people[own])), own.sum())
        assert row["positive_pairs"] == (pairs & plain.same).sum()
        assert row["negative_pairs"] == (pairs & ~plain.same).sum()


@pytest.mark.parametrize("metric", METRICS)
def test_tied_scores(metric):
    vectors, people, groups = crowd(0, numbers=12)
    held_to_numpy(np.sign(vectors).astype(np.int8), people, groups, metric)


def test_a_score_that_equals_the_threshold_is_accepted():
    vectors, people, groups = crowd(1, numbers=16)
    for metric, threshold in (("cosine", 0.75), ("euclidean", 4)):
        _, plain = held_to_numpy(np.sign(vectors), people, groups, metric, threshold=threshold)
        assert (plain.scores[~plain.same] == plain.sign * threshold).any()


def test_offsets():
    vectors, people, groups = crowd(2)
    held_to_numpy(vectors, people, groups, offsets=np.where(groups == "c", 0.125, -0.0625))


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_distances_far_from_the_origin(scale):
    vectors, people, groups = crowd(3)
    held_to_numpy(scale * (vectors + 1e5), people, groups, "euclidean")


def test_scores_that_single_precision_cannot_order():
    vectors, people, groups = crowd(4)
    _, plain = held_to_numpy(vectors + 2000, people, groups)
    assert len(np.unique(plain.scores.astype(np.float32))) < 50


def test_where_most_faces_were_not_found():
    vectors, people, groups = crowd(5)
    vectors[20:] = np.nan
    found, _ = held_to_numpy(vectors, people, groups)
    assert found["finding"].startswith("This system hardly works")
    assert found["systems"][0]["points"][0]["failure_to_acquire_rate"] > 0.9


def test_each_system_is_swept_once_and_no_tail_outlives_the_study(monkeypatch):
    tails = []

    def find_tail(*arguments):
        swept = tail.find_tail(*arguments)
        tails.append(weakref.ref(swept[0].scores))
        return swept

    monkeypatch.setattr(study, "find_tail", find_tail)
    vectors, people, groups = crowd(6)
    gc.disable()  # or a collection might hide a cycle
    try:
        groups[np.argmax(people == np.bincount(people).argmax())] = "z"  # a suspect
        result = evaluated({"a": vectors, "b": vectors + 1}, people, groups, fmr=0.02)
        assert len(result.suspects) and not any(earlier() is not None for earlier in tails)
    finally:
        gc.enable()
    assert len(tails) == 2


def test_a_floor_that_was_guessed_too_high_is_lowered(monkeypatch):
    shares = []

    def too_high(sample, share):
        shares.append(share)
        return sweep.floor_for(sample, share / 30)

    monkeypatch.setattr(tail, "floor_for", too_high)
    held_to_numpy(*crowd(6), fmr=[0.02])
    assert len(shares) > 1


@pytest.mark.parametrize("metric", METRICS)
def test_the_sweep_in_torch(metric, monkeypatch):
    in_torch = partial(gpu_sweep.sweep_in_torch, "cpu", side=100)
    monkeypatch.setattr(gpu_sweep, "pick_sweep", lambda *_: in_torch)
    held_to_numpy(*crowd(7), metric)


def test_a_device_with_less_precision_is_refused(monkeypatch):
    def in_ten_bits(rough, floor):
        vectors = rough.vectors.astype(np.float16).astype(np.float32)
        return sweep.sweep_on_cpu(replace(rough, vectors=vectors), floor)

    monkeypatch.setattr(gpu_sweep, "pick_sweep", lambda *_: in_ten_bits)
    with pytest.raises(FairverifyError, match="TF32"):
        evaluated(*crowd(0))


@pytest.mark.parametrize(
    ("device", "images", "has_gpu", "on_gpu"),
    [
        ("auto", 50_000, True, True),
        ("auto", 49_999, True, False),
        ("auto", 10**6, False, False),
        ("cpu", 10**6, True, False),
        ("cuda", 10, True, True),
    ],
)
def test_where_the_sweep_runs(device, images, has_gpu, on_gpu, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: has_gpu)
    assert (gpu_sweep.pick_sweep(device, images) is not sweep.sweep_on_cpu) == on_gpu


def test_a_gpu_that_was_asked_for_is_not_quietly_replaced(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(FairverifyError, match="needs a GPU"):
        evaluated(*crowd(0), device="cuda")


@pytest.mark.parametrize("is_distance", [False, True])
def test_the_bound_on_rough_products(is_distance):
    vectors = np.random.default_rng(0).random((200, 512))  # of one sign, so errors add up
    matcher, (first, second) = (
        Matcher.of(vectors, np.arange(len(vectors)), None, is_distance),
        np.triu_indices(200, 1),
    )
    rough = matcher.rough(np.arange(200))
    products = (rough.left(slice(None)) @ rough.vectors.T)[first, second]
    errors = np.abs(products - rough.products(matcher.scores(first, second)))
    assert 0 < errors.max() < rough.error < 1e-4


def test_the_default_targets_are_those_that_the_pairs_can_show():
    for people, targets in ((300, [1e-3, 1e-4, 1e-5]), (90, [1e-3, 1e-4]), (20, [1e-2, 1e-3])):
        found = evaluated(*crowd(0, people))
        assert found.points.target.tolist() == found.every_group.target.tolist() == targets


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MOST_IMAGES", 100, "images, over the limit of 100"),
        ("MOST_GROUPS", 2, "3 groups, over the limit"),
        ("MOST_POSITIVES", 100, "One person has 9 images"),
        ("MOST_MATCHES", 100, "Give --fmr 0.001, or lower"),
    ],
)
def test_work_past_a_limit_is_refused_before_any_sweep(limit, value, message, monkeypatch):
    monkeypatch.setattr(planning, limit, value)
    monkeypatch.setattr(gpu_sweep, "pick_sweep", None)
    with pytest.raises(FairverifyError, match=message):
        evaluated(*crowd(0), fmr=0.1)


def test_vectors_that_are_all_alike_do_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(tail, "_MOST_KEPT", 10_000)
    vectors, people, groups = crowd(0)
    with pytest.raises(FairverifyError, match="nearly all alike"):
        evaluated(np.ones_like(vectors), people, groups)
