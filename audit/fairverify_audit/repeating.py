"""The audit as in the paper: each run has a model of its own, so fairness varies too."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from fairverify.io.outputs import write_json
from fairverify.io.terminal import note
from fairverify_baseline.runtime.checkpoints import claim_folder
from fairverify_baseline.runtime.devices import Device

from .api import audit_classifier, write_scores
from .scoring.results import EXAMPLES, RESULTS, read_results
from .targets.classifier import Classifier
from .targets.training import Recipe, open_run, train


def repeat_audit(
    recipe: Recipe, data: Path, out: Path, seeds: int, precision: str, options: dict[str, Any]
) -> dict[str, Any]:
    """`out` gets a run for each seed, and one audit whose runs are theirs."""
    # An audit of a model that is then trained further could not be resumed.
    claim_folder(out, "repeat.json", vars(recipe) | {"quick": options["quick"]})
    options["name"] = options["name"] or out.resolve().name
    audits: list[dict[str, Any]] = []
    folders = []
    for seed in range(recipe.seed, recipe.seed + seeds):
        note(f"Seed {seed}: model {len(audits) + 1} of {seeds}")
        run = out / f"seed-{seed}"
        train(replace(recipe, seed=seed), data, run, Device.pick(options["device"], precision))
        folders.append(run / "audit")
        own = options | {"runs": 1, "seed": seed, "examples": options["examples"] and not audits}
        audit_classifier(Classifier.load(run), open_run(run)[0], folders[-1], **own)
        audits.append(read_results(folders[-1] / RESULTS))
    pooled = audits[0] | {
        "fingerprint": "+".join(audit["fingerprint"] for audit in audits),
        "accuracy": fmean(audit["accuracy"] for audit in audits),
        "accuracies": [audit["accuracy"] for audit in audits],
        "seconds": sum(audit["seconds"] for audit in audits),
        "warnings": list(dict.fromkeys(text for audit in audits for text in audit["warnings"])),
        "runs": [audit["runs"][0] for audit in audits],
    }
    write_json(out / RESULTS, pooled, force=True)
    return write_scores(out, options["limits"], options["config"], folders[0] / EXAMPLES)
