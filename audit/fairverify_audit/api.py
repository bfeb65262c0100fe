"""Auditing a model: a module from Python, or what a command names."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from torch import nn

from fairverify.faces.cropping import Framing
from fairverify.faces.opening import open_model
from fairverify.faces.preprocessing import InputOptions
from fairverify.io.outputs import PathLike, write_json
from fairverify.io.paths import Kit
from fairverify.io.terminal import note
from fairverify.report.provenance import describe_input
from fairverify_baseline.networks.running import as_module
from fairverify_baseline.pipeline import learnt_faces_from
from fairverify_baseline.runtime.checkpoints import claim_folder

from .data.dataset import Dataset
from .report.aggregate import FinishedAudit
from .running import run_audit
from .scoring.config import AuditOptions, ClassifierRecipe, Config
from .scoring.results import EXAMPLES, RESULTS, read_results
from .targets.classifier import Classifier
from .targets.classifier_target import ClassifierTarget
from .targets.training import open_run, train
from .targets.verifier_target import VerifierTarget


def audit_classifier(
    model: nn.Module, dataset: Dataset, out: PathLike, **options: Any
) -> dict[str, Any]:
    """Audit a model that maps RGB pixels from 0 to 1, channels first, to logits.

    It must have been trained on the data set's `train` rows. It is copied, and not changed.
    Returns what `fairverify audit run --json` prints; docs/audit.md lists the options.
    """
    target = partial(ClassifierTarget, model, dataset)
    return run_audit(target, Path(out), AuditOptions(**options)).to_dict()


def audit_verifier(
    model: nn.Module,
    kit: PathLike,
    out: PathLike,
    *,
    size: int = 112,
    zoom: float = 1.0,
    members_known: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Audit a model that maps aligned crops, RGB from 0 to 1, to embeddings.

    Membership inference needs `members_known`: the model learnt its faces from the kit's training
    people. A pretrained model that never saw them would seem perfectly private.
    """
    target = partial(VerifierTarget, model, Kit(Path(kit)), Framing(size, zoom), members_known)
    return run_audit(target, Path(out), AuditOptions(**options)).to_dict()


def audit_trained(
    run: Path, data: Path | None, out: Path | None, options: AuditOptions
) -> FinishedAudit:
    """The classifier that `audit train` left in `run`."""
    dataset = open_run(run, data)
    target = partial(ClassifierTarget, Classifier.load(run), dataset)
    return run_audit(target, out or run / options.folder, options.named_after(run))


def repeat_audit(
    recipe: ClassifierRecipe,
    data: Path,
    out: Path,
    seeds: int,
    precision: str,
    options: AuditOptions,
) -> FinishedAudit:
    """As in the paper: each run has a model of its own, so fairness varies too.

    `out` gets a run for each seed, and one audit whose runs are theirs.
    """
    config = Config.load(options.config, options.limits)
    # An audit of a model that is then trained further could not be resumed.
    claim_folder(out, "repeat.json", vars(recipe) | {"quick": options.quick})
    runs = {seed: out / f"seed-{seed}" for seed in range(recipe.seed, recipe.seed + seeds)}
    for number, (seed, run) in enumerate(runs.items()):
        note(f"Seed {seed}: model {number + 1} of {seeds}")
        train(replace(recipe, seed=seed), data, run, options.device, precision)
        once = replace(options, runs=1, seed=seed, examples=options.examples and not number)
        audit_trained(run, None, run / "audit", once.named_after(out))
    audits = [read_results(run / "audit" / RESULTS) for run in runs.values()]
    fingerprint = "+".join(audit.model.fingerprint for audit in audits)
    pooled = replace(
        audits[0],
        model=replace(audits[0].model, fingerprint=fingerprint),
        accuracy=fmean(audit.accuracy for audit in audits),
        accuracies=[audit.accuracy for audit in audits],
        seconds=sum(audit.seconds for audit in audits),
        warnings=list(dict.fromkeys(notice for audit in audits for notice in audit.warnings)),
        runs=[audit.runs[0] for audit in audits],
    )
    write_json(out / RESULTS, pooled, force=True)
    sheet = runs[recipe.seed] / "audit" / EXAMPLES if options.examples else None
    return FinishedAudit.write(out, config, sheet)


def audit_model_file(
    name: str,
    told: InputOptions,
    kit: Kit,
    options: AuditOptions,
    detector: str | None,
    members_known: bool,
    out: Path | None,
) -> FinishedAudit:
    """Any model that `embed` takes."""
    model, path = open_model(name, told, "cpu"), Path(name)
    note(describe_input(model.file, model.fed, model.assumed))
    framing = model.framing(detector, usual="mtcnn")
    is_ours = bool(model.network and model.detector)
    members_known = members_known or (is_ours and learnt_faces_from(path, kit))
    digest = "" if model.network else model.file.sha256[:16]
    target = partial(VerifierTarget, as_module(model), kit, framing, members_known, digest=digest)
    home = (path if path.is_dir() else path.parent) if is_ours else Path(path.stem)
    return run_audit(target, out or home / options.folder, options.named_after(home))
