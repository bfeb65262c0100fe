"""Running the metrics. Each is stored as it finishes, so a killed audit resumes."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fairverify import FairverifyError
from fairverify.io.outputs import check_empty, write_json
from fairverify.io.terminal import note
from fairverify.metrics.arrays import Array

from .metrics import robustness
from .metrics.explainability import explainability
from .metrics.fairness import fairness
from .metrics.privacy import inference_auc
from .report.examples import draw_examples
from .scoring.budgets import Budgets
from .scoring.catalogue import METRICS, names_in
from .scoring.results import EXAMPLES, RESULTS, read_results
from .targets.cases import Cases, Target, UndefinedError

Job = Callable[[np.random.Generator], Any]
_SHIFT = ("shift_accuracy_drop", "shift_auc_drop", "shift_brier_increase")
_NEED_GRADIENTS = {*names_in("robustness"), *names_in("explainability")} - set(_SHIFT)


@contextmanager
def _seeded(*keys: int) -> Iterator[np.random.Generator]:
    """ART and torchvision draw from the global generators. Those are seeded, and then put back."""
    rng, before = np.random.default_rng(keys), np.random.get_state()
    # With no list of devices, fork_rng would start CUDA even for an audit on the CPU.
    is_started = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    with torch.random.fork_rng([torch.cuda.current_device()] if is_started else []):
        torch.manual_seed(int(rng.integers(2**62)))
        np.random.seed(int(rng.integers(2**32)))
        try:
            yield rng
        finally:
            np.random.set_state(before)


def _jobs(
    target: Target, budgets: Budgets, classes: int, seed: int, run: int
) -> dict[tuple[str, ...], Job]:
    @cache
    def sample() -> tuple[Cases, Array]:
        cases = target.cases(budgets.robustness_images, np.random.default_rng([seed, run]))
        return cases, robustness.probabilities(cases, "Predicting")

    return {
        tuple(names_in("fairness")): lambda _: fairness(*target.decisions(), classes),
        _SHIFT: lambda _: robustness.shift(*sample(), budgets),
        ("fgsm_accuracy_drop",): lambda _: robustness.attacked_drop(*sample(), budgets, None),
        ("pgd_accuracy_drop",): lambda _: robustness.attacked_drop(
            *sample(), budgets, budgets.pgd_steps
        ),
        ("clever",): lambda rng: robustness.clever(
            target.cases(budgets.clever_images, rng), budgets
        ),
        ("loss_sensitivity",): lambda _: robustness.loss_sensitivity(sample()[0]),
        ("membership_shadow",): lambda rng: inference_auc(*target.membership(True, budgets, rng)),
        ("membership_partial",): lambda rng: inference_auc(*target.membership(False, budgets, rng)),
        ("extraction_shadow",): lambda rng: target.extraction(True, budgets, rng),
        ("extraction_partial",): lambda rng: target.extraction(False, budgets, rng),
        tuple(names_in("explainability")): lambda rng: explainability(
            target.cases(budgets.explained_images, rng), budgets, rng
        ),
    }


def _open(out: Path, fresh: dict[str, Any]) -> dict[str, Any]:
    if not (out / RESULTS).exists():
        check_empty(out)
        return fresh
    stored = read_results(out / RESULTS)
    if changed := [
        key for key in ("fingerprint", "budgets", "seed") if stored.get(key) != fresh[key]
    ]:
        raise FairverifyError(
            f"{out} holds an audit with another {' and '.join(changed)}. Give a new folder "
            "with --out."
        )
    # Equal weights can still behave differently, through other preprocessing or buffers.
    if not np.allclose(
        stored.get("witness", fresh["witness"]), fresh["witness"], rtol=0.01, atol=0.01
    ):
        raise FairverifyError(
            f"{out} holds an audit of a model that gave other outputs. Give a new folder "
            "with --out."
        )
    if stored.get("members_known") != fresh.get("members_known"):
        for values in (part for run in stored["runs"] for part in run.values()):
            for metric in ("membership_shadow", "membership_partial"):
                values.pop(metric, None)
    renewed: tuple[str, ...] = ("name", "warnings", "rates", "findings", "members_known")
    renewed += ("gaps", "worst_fnmr", "every_group")
    return stored | {key: fresh[key] for key in renewed if key in fresh}


def run_audit(
    target: Target,
    out: Path,
    *,
    name: str,
    budgets: Budgets,
    quick: bool,
    runs: int,
    seed: int,
    skip: Collection[str],
    examples: bool,
) -> dict[str, Any]:
    labels, predicted, _ = target.decisions()
    facts = target.facts()
    trial = target.cases(4, np.random.default_rng(0))
    _, model, x = next(trial.batches("Checking"))
    with torch.no_grad():
        witness = model(x).tolist()
    has_gradient = trial.has_gradient()
    accuracy = float((labels == predicted).mean())
    warnings = list(facts.get("warnings", ()))
    if len(set(predicted)) == 1:
        warnings.append(
            "The model gives one answer for every test case, which only looks fair and robust."
        )
    stored = _open(
        out,
        {
            "format": 1,
            "name": name,
            **facts,
            "accuracy": accuracy,
            "quick": quick,
            "budgets": asdict(budgets),
            "seed": seed,
            "witness": witness,
            "warnings": warnings,
            "seconds": 0,
            "runs": [],
        },
    )
    write_json(out / RESULTS, stored, force=True)
    for run in range(runs):
        if run == len(stored["runs"]):
            stored["runs"].append({"raw": {}, "undefined": {}})
        raw, undefined = stored["runs"][run]["raw"], stored["runs"][run]["undefined"]
        for number, (names, job) in enumerate(
            _jobs(target, budgets, len(facts["classes"]), seed, run).items()
        ):
            wanted = [
                n
                for n in names
                if n not in (*raw, *undefined, *skip) and METRICS[n].dimension not in skip
            ]
            if not wanted:
                continue
            note(f"Run {run + 1} of {runs}: {', '.join(wanted)}")
            began = time.perf_counter()
            with _seeded(seed, run, number + 1) as rng:
                try:
                    if names[0] in _NEED_GRADIENTS and not has_gradient:
                        raise UndefinedError("no gradient reaches the pixels")
                    found = job(rng)
                except UndefinedError as reason:
                    found = reason
            for metric in wanted:
                value = found[metric] if isinstance(found, dict) else found
                if isinstance(value, UndefinedError) or not math.isfinite(value):
                    undefined[metric] = (
                        str(value)
                        if isinstance(value, UndefinedError)
                        else "it came out as NaN or infinite"
                    )
                else:
                    raw[metric] = value
            stored["seconds"] += time.perf_counter() - began
            write_json(out / RESULTS, stored, force=True)
    if examples and has_gradient and not (out / EXAMPLES).exists():
        with _seeded(seed) as rng:
            draw_examples(target.cases(4, rng), facts["classes"], budgets, out / EXAMPLES)
    return stored
