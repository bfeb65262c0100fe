"""For `scripts/gpu-check`: `evaluate` with its sweep in torch, held to the sweep in numpy."""

import time
import warnings
from functools import partial
from unittest import mock

import numpy as np

import fairverify
from failures import require
from fairverify.metrics.sweep import gpu as gpu_sweep
from fairverify.metrics.sweep.tiles import sweep_on_cpu

_PHOTOS, _GROUPS, _NUMBERS = 5, 4, 512


def _counted(sweep: object, vectors: np.ndarray, metric: str) -> tuple[list[object], float]:
    person, began = np.arange(len(vectors)) // _PHOTOS, time.perf_counter()
    with (
        mock.patch.object(gpu_sweep, "pick_sweep", return_value=sweep),
        warnings.catch_warnings(action="ignore"),
    ):
        evaluation = fairverify.evaluate(
            vectors, people=person, groups=person % _GROUPS, metric=metric
        )
    (system,) = evaluation.to_dict()["systems"]
    keys = ("target", "threshold", "worst_fnmr", "fnmr")
    every_group = [[row[key] for key in keys] for row in system["every_group"]]
    return [system["points"], system["identification"], every_group], time.perf_counter() - began


def sweep_on(device: str, images: int) -> str:
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((images // _PHOTOS, _NUMBERS), np.float32)
    vectors = centres.repeat(_PHOTOS, axis=0)
    vectors += 2 * rng.standard_normal(vectors.shape, np.float32)
    for metric in ("euclidean", "cosine"):  # the second is timed, once the device has started
        wanted, plain = _counted(sweep_on_cpu, vectors, metric)
        counts, seconds = _counted(partial(gpu_sweep.sweep_in_torch, device), vectors, metric)
        require(counts == wanted, f"its {metric} counts or thresholds differ from the CPU's")
    return f"the CPU's very counts for {images:,} vectors, in {seconds:.1f} s against {plain:.1f} s"
