"""`fairverify mitigate`."""

from pathlib import Path
from typing import Any

import click

from ..inputs.annotations import Annotations
from ..inputs.documents import check_keys
from ..inputs.embeddings import Embeddings
from ..kit.outputs import check_outputs, write_text
from ..kit.terminal import text_table, wrapped
from ..mitigation.choosing import FOLDS, Choice, choose_correction
from ..mitigation.correction import Correction
from ..mitigation.fitting import PARTS
from ..report.comparison import comparison_page, summarize_comparison
from ..report.formats import times
from .common import (
    FILE,
    NEW,
    emit,
    force_option,
    json_option,
    note_written,
    report_option,
    seed_option,
)

_SHOWN_TRIALS = 6
_UNCHECKED = (
    "Only files from `fairverify embed` name their model. Check that these vectors and the "
    "training ones come from the same model: another's correction does harm."
)


def _lead(choice: Choice) -> str:
    best, plain = choice.trials[0], next(t for t in choice.trials if t["method"] == "no change")
    if best is plain:
        return (
            "This did not help: no correction clearly beat the model as it is, so its scores are "
            "unchanged. That does not show that it is fair."
        )
    return (
        f"Chosen: {best['method']}. On held-out training people ({FOLDS} folds), the highest "
        f"group's rate of false matches went from {times(plain['fmr_ratio'])} to "
        f"{times(best['fmr_ratio'])} times the lowest's, with {best['misses']:.2f} times the "
        "missed "
        "matches. The same people chose it, so confirm it on others with `fairverify compare`."
    )


@click.command("mitigate")
@click.argument("npz", type=FILE)
@click.option("--train", type=FILE, help="The same model's embeddings of the training images.")
@click.option("--annotations", type=FILE, help="The training images' people and attributes.")
@click.option("--out", type=NEW, required=True, help="The corrected .npz, or a .zip to upload.")
@click.option("--save", type=NEW, help="Also keep the correction, as an .npz for --correction.")
@click.option("--correction", type=FILE, help="Apply a saved correction, instead of fitting one.")
@click.option("--methods", default=",".join(PARTS), help="The parts that may be chosen.")
@report_option
@seed_option
@force_option
@json_option
def mitigate_command(
    npz: Path,
    train: Path | None,
    annotations: Path | None,
    out: Path,
    save: Path | None,
    correction: Path | None,
    methods: str,
    report: Path | None,
    seed: int,
    force: bool,
    as_json: bool,
) -> None:
    """Lower the bias of the embeddings in NPZ, with a correction learnt from training images.

    Each image is corrected alone. Nothing about the evaluation's pairs or labels is read.
    """
    if correction and (train or annotations or save or report):
        raise click.UsageError("--correction is fitted already. It goes with --out alone.")
    check_keys(parts := {part.strip() for part in methods.split(",")}, PARTS, "--methods")
    check_outputs([out, save, report], force=force)
    given = Embeddings.load(npz)
    facts: dict[str, Any] = {"out": str(out), "images": len(given.ids), "warnings": []}
    if correction:
        fitted = Correction.load(correction)
        if not (fitted.model and given.about.get("preprocessing")):
            facts["warnings"].append(_UNCHECKED)
        fitted.apply(given).write(out, force=force)
        emit(facts | {"method": fitted.method}, f"Applied: {fitted.method}. Wrote {out}.", as_json)
        return
    if not (train and annotations):
        raise click.UsageError("Give --train and --annotations, or a saved --correction.")
    images = Annotations.load(annotations)
    training = given if train.samefile(npz) else Embeddings.load(train)
    if training is not given and not all(e.about.get("preprocessing") for e in (given, training)):
        facts["warnings"].append(_UNCHECKED)
    choice = choose_correction(training, images, parts, seed)
    choice.correction.apply(given).write(out, force=force)
    found = choice.comparison.facts
    before, after = found["systems"]
    facts |= {"method": choice.correction.method, "helped": choice.correction.method != "no change"}
    facts |= {"trials": choice.trials, "before": before, "after": after}
    facts |= {
        "differences": found["differences"],
        "warnings": facts["warnings"] + found["warnings"],
    }
    if set(given.ids) <= set(images.ids):
        facts["warnings"].append(
            f"Every image of {npz} is a training image, so its scores will flatter the correction. "
            "Hold people out with `fairverify split`, and fit on its train_annotations.csv."
        )
    if save:
        choice.correction.save(save, force)
    if report:
        page = comparison_page(choice.comparison, "Before and after the correction", _lead(choice))
        write_text(report, page, force=force)
    rows = (
        [t["method"], f"{t['misses']:.2f}", times(t["fmr_ratio"]), "" if t["allowed"] else "worse"]
        for place, t in enumerate(choice.trials)
        if place < _SHOWN_TRIALS or t["method"] == "no change"
    )
    table = text_table(["Candidate", "Missed matches, times", "Highest FMR over lowest", ""], rows)
    emit(facts, f"{wrapped(_lead(choice))}\n\n{table}\n\n{summarize_comparison(found)}", as_json)
    note_written(out, save, report)
