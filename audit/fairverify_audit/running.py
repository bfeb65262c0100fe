"""Running the metrics. Each is stored as it finishes, so a killed audit resumes."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

from fairverify import FairverifyError
from fairverify.errors import Notice
from fairverify.io.outputs import check_empty, write_json
from fairverify.io.terminal import note
from fairverify_baseline.runtime.devices import Device

from .metrics import robustness
from .metrics.explainability import explainability
from .metrics.fairness import fairness
from .metrics.privacy import extraction, membership
from .report.aggregate import FinishedAudit
from .report.examples import draw_examples
from .scoring.catalogue import names_in
from .scoring.config import QUICK, AuditOptions, Budgets, Config
from .scoring.results import EXAMPLES, RESULTS, AuditResults, RawValues, read_results
from .targets.cases import Cases, Target, UndefinedError, Value, Values

Job = Callable[[np.random.Generator], Value | Values]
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


def _jobs(target: Target, results: AuditResults, seed: int, run: int) -> dict[tuple[str, ...], Job]:
    """By the metrics that each gives. A job's place sets its seed, so a new one goes last."""
    budgets, classes = results.budgets, len(results.model.classes)
    sample = target.cases(budgets.robustness_images, np.random.default_rng([seed, run]))
    return {
        tuple(names_in("fairness")): lambda _: fairness(*target.decisions, classes),
        _SHIFT: lambda _: robustness.shift(sample, budgets),
        ("fgsm_accuracy_drop",): lambda _: robustness.attacked_drop(sample, budgets, None),
        ("pgd_accuracy_drop",): lambda _: robustness.attacked_drop(
            sample, budgets, budgets.pgd_steps
        ),
        ("clever",): lambda rng: robustness.clever(
            target.cases(budgets.clever_images, rng), budgets
        ),
        ("loss_sensitivity",): lambda _: robustness.loss_sensitivity(sample),
        ("membership_shadow",): partial(membership, target, "shadow", budgets),
        ("membership_partial",): partial(membership, target, "partial", budgets),
        ("extraction_shadow",): partial(extraction, target, "shadow", budgets),
        ("extraction_partial",): partial(extraction, target, "partial", budgets),
        tuple(names_in("explainability")): lambda rng: explainability(
            target.cases(budgets.explained_images, rng), budgets, rng
        ),
    }


def _begun(target: Target, sample: Cases, budgets: Budgets, options: AuditOptions) -> AuditResults:
    labels, predicted, _ = target.decisions
    _, model, x = next(sample.batches("Checking"))
    with torch.no_grad():
        witness = model(x).tolist()
    warnings = list(target.warnings)
    if len(set(predicted)) == 1:
        text = "The model gives one answer for every test case, which only looks fair and robust."
        warnings.append(Notice("audit-one-answer", text))
    return AuditResults(
        name=options.name or "model",
        model=target.describe(),
        accuracy=float((labels == predicted).mean()),
        quick=options.quick,
        budgets=budgets,
        seed=options.seed,
        witness=witness,
        warnings=warnings,
        runs=[],
    )


def _resumed(out: Path, fresh: AuditResults) -> AuditResults:
    if not (out / RESULTS).exists():
        check_empty(out)
        return fresh
    stored, fix = read_results(out / RESULTS), "Give a new folder with --out."
    is_same = {
        "fingerprint": stored.model.fingerprint == fresh.model.fingerprint,
        "budgets": stored.budgets == fresh.budgets,
        "seed": stored.seed == fresh.seed,
    }
    if changed := " and ".join(key for key in is_same if not is_same[key]):
        raise FairverifyError(f"{out} holds an audit with another {changed}. {fix}")
    # Equal weights can still behave differently, through other preprocessing or buffers.
    before, now = np.array(stored.witness or fresh.witness), np.array(fresh.witness)
    if not np.allclose(before, now, rtol=0.01, atol=0.01):
        raise FairverifyError(f"{out} holds an audit of a model that gave other outputs. {fix}")
    if stored.model.members_known != fresh.model.members_known:
        for run, metric in product(stored.runs, ("membership_shadow", "membership_partial")):
            run.raw.pop(metric, None)
            run.undefined.pop(metric, None)
    return replace(stored, name=fresh.name, model=fresh.model, warnings=fresh.warnings)


def _keep(values: RawValues, metric: str, value: Value) -> None:
    if isinstance(value, UndefinedError):
        values.undefined[metric] = str(value)
    elif math.isfinite(value):
        values.raw[metric] = value
    else:
        values.undefined[metric] = "it came out as NaN or infinite"


@torch.inference_mode(False)  # which also undoes a caller's `no_grad`
def run_audit(
    make_target: Callable[[Device], Target], out: Path, options: AuditOptions
) -> FinishedAudit:
    metrics, config = options.metrics(), Config.load(options.config, options.limits)
    budgets = (QUICK if options.quick else Budgets()).changed(config.budgets, config.path)
    seed, runs = options.seed, options.runs or (1 if options.quick else 5)
    if options.quick:
        note("Quick audit: fewer images and smaller attacks.")
    # In full precision, because rounding would blunt the attacks. ART cannot drive MPS.
    device = Device.pick(options.device, "fp32")
    target = make_target(Device.pick("cpu", "fp32") if device.device.type == "mps" else device)
    sample = target.cases(4, np.random.default_rng(0))
    has_gradient = sample.has_gradient()
    results = _resumed(out, _begun(target, sample, budgets, options))
    if options.runs and runs < len(results.runs):
        raise FairverifyError(
            f"{out} holds {len(results.runs)} runs already. Ask for as many, or use a new folder."
        )
    write_json(out / RESULTS, results, force=True)
    for run in range(runs):
        if run == len(results.runs):
            results.runs.append(RawValues({}, {}))
        values = results.runs[run]
        for number, (names, job) in enumerate(_jobs(target, results, seed, run).items(), 1):
            done = {*values.raw, *values.undefined}
            if not (wanted := [name for name in names if name in metrics and name not in done]):
                continue
            note(f"Run {run + 1} of {runs}: {', '.join(wanted)}")
            began = time.perf_counter()
            try:
                if names[0] in _NEED_GRADIENTS and not has_gradient:
                    raise UndefinedError("no gradient reaches the pixels")
                with _seeded(seed, run, number) as rng:
                    outcome = job(rng)
            except UndefinedError as reason:
                outcome = reason
            for name in wanted:
                _keep(values, name, outcome[name] if isinstance(outcome, dict) else outcome)
            results = replace(results, seconds=results.seconds + time.perf_counter() - began)
            write_json(out / RESULTS, results, force=True)
    sheet = out / EXAMPLES if options.examples else None
    if sheet and has_gradient and not sheet.exists():
        with _seeded(seed) as rng:
            draw_examples(target.cases(4, rng), results.model.classes, budgets, sheet)
    return FinishedAudit.write(out, config, sheet)
