"""The audit as in the paper: each run has a model of its own, so fairness varies too."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

from fairverify.io.outputs import write_json
from fairverify.io.terminal import note
from fairverify_baseline.runtime.checkpoints import claim_folder

from .api import audit_trained
from .report.aggregate import FinishedAudit
from .scoring.config import AuditOptions, ClassifierRecipe, Config
from .scoring.results import EXAMPLES, RESULTS, read_results
from .targets.training import train


def repeat_audit(
    recipe: ClassifierRecipe,
    data: Path,
    out: Path,
    seeds: int,
    precision: str,
    options: AuditOptions,
) -> FinishedAudit:
    """`out` gets a run for each seed, and one audit whose runs are theirs."""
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
    return FinishedAudit.write(out, config, runs[recipe.seed] / "audit" / EXAMPLES)
