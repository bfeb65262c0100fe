"""One verification, from the entry to its record."""

import platform
import tempfile
import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from fairverify import FairverifyError, Reference, SubmissionError, __version__
from fairverify.errors import first_few, quote
from fairverify.inputs.signature import fingerprint
from fairverify.inputs.submission import read_predictions
from fairverify.inputs.tables import read_table
from fairverify.kit.outputs import atomic_folder, check_empty, sha256_of, write_json, write_text
from fairverify.kit.paths import Kit
from fairverify.kit.photos import require_photos
from fairverify.kit.terminal import printable, text_table
from fairverify.metric.arrays import Array
from fairverify.metric.scores import SCORES, measure
from fairverify.report.formats import TITLES, number

from .agreement import Tolerances, disagreements, pair_agreement
from .entry import Entry, tree_digest
from .records import RECORD
from .runner import Runner, StepFailedError
from .sandboxes import Bubblewrap, Container, Sandbox
from .supervision import Limits

_PROBED_PAIRS = 500


@dataclass(frozen=True)
class Request:
    entry: Path
    submission: Path
    reference: Path
    images: Path
    out: Path
    team: str | None
    limits: Limits
    tolerances: Tolerances
    training: tuple[Path, Path] | None  # images and annotations, to retrain
    probe: bool
    gpu: bool
    sandbox: bool
    install_variables: dict[str, str]


def _check_inputs(request: Request, reference: Reference) -> None:
    """What is handed to the entry must not hold the answers."""
    handed = [request.entry, *(request.training or ())]
    for folder in handed:
        if request.reference.resolve().is_relative_to(folder.resolve()):
            raise FairverifyError(
                f"{folder} holds the reference, so the entry could read it. Move one of them."
            )
    if request.training:
        if request.images.resolve().is_relative_to(request.training[0].resolve()):
            raise FairverifyError(
                f"{request.training[0]} holds the test images under their own names. Give the "
                "training images alone."
            )
        ids = read_table(request.training[1], ["TEMPLATE_ID"]).fields["TEMPLATE_ID"]
        if (reference.template.index.find(ids) >= 0).any():
            raise FairverifyError(
                f"{request.training[1]} has labels of the reference's images. Give the training "
                "annotations alone."
            )


def _sandbox(request: Request, entry: Entry) -> Sandbox:
    if not request.sandbox:
        return Sandbox(request.limits, request.gpu)
    if entry.image:
        return Container.find(request.limits, request.gpu, entry.image)
    reference = request.reference.resolve()
    kit = Kit.around(reference)
    return Bubblewrap(
        request.limits,
        request.gpu,
        [
            kit.root if kit else reference,
            reference,
            request.submission,
            request.images,
            request.entry,
            Path.cwd(),
            Path.home(),
        ],
    )


def _probe(
    runner: Runner, reference: Reference, photos: dict[int, Path], full: Array, allowed: Tolerances
) -> dict[str, Any]:
    """Score a few pairs again, with at most a quarter of the images present."""
    size = min(_PROBED_PAIRS, max(len(photos) // 8, 2), len(reference))
    rows = np.random.default_rng().choice(len(reference), size, replace=False)
    try:
        found = pair_agreement(
            full[rows], runner.predict("probe", reference.template, rows, photos), allowed.pair
        )
    except StepFailedError as failure:
        return {"pairs": size, "depends_on_other_images": None, "reason": str(failure)}
    return {
        "pairs": size,
        "depends_on_other_images": found["share_by_value"] < allowed.share,
        **found,
    }


def _rerun(
    request: Request,
    runner: Runner,
    reference: Reference,
    photos: dict[int, Path],
    claimed: Array,
    scores: dict[str, float],
) -> dict[str, Any]:
    try:
        if runner.entry.requirements:
            runner.install(request.install_variables)
        if request.training:
            runner.train(*request.training)
        again = runner.predict("predict", reference.template, np.arange(len(reference)), photos)
    except StepFailedError as failure:
        return {
            "verdict": failure.verdict,
            "reasons": [str(failure)],
            "rerun": None,
            "agreement": None,
            "probe": None,
        }
    found = measure(reference.design, again).scores
    agreement = pair_agreement(claimed, again, request.tolerances.pair)
    reasons = disagreements(scores, found, agreement["share"], request.tolerances)
    return {
        "verdict": "differs" if reasons else "reproduced",
        "reasons": reasons,
        "rerun": {"scores": found, "fingerprint": fingerprint(again)},
        "agreement": agreement,
        "probe": _probe(runner, reference, photos, again, request.tolerances)
        if request.probe
        else None,
    }


def _digest(path: Path) -> str:
    return tree_digest(path) if path.is_dir() else sha256_of(path)


def verify(request: Request) -> dict[str, Any]:
    check_empty(request.out)
    began = time.monotonic()
    reference = Reference.load(request.reference)
    _check_inputs(request, reference)
    claimed = read_predictions(request.submission, reference.template)
    scores = measure(reference.design, claimed.scores).scores
    used = np.flatnonzero(
        np.bincount(np.append(reference.template.first, reference.template.second))
    ).tolist()
    photos = dict(
        zip(
            used,
            require_photos(request.images, [reference.images.ids[i] for i in used]),
            strict=True,
        )
    )
    with tempfile.TemporaryDirectory(prefix="fairverify-", ignore_cleanup_errors=True) as scratch:
        entry = Entry.stage(request.entry, Path(scratch, "entry"))
        if request.training and not entry.train:
            raise SubmissionError(
                f"{request.entry} has no train command. Ask the team for one, or leave out "
                "--retrain."
            )
        sandbox = _sandbox(request, entry)
        with atomic_folder(request.out) as out:
            runner = Runner(entry, sandbox, Path(scratch), out)
            record = {
                "format": 1,
                "team": request.team,
                **_rerun(request, runner, reference, photos, claimed.scores, scores),
                "entry": {
                    "name": request.entry.resolve().name,
                    "sha256": entry.digest,
                    "retrained": bool(request.training),
                },
                "submission": {
                    "name": request.submission.name,
                    "sha256": _digest(request.submission),
                    "fingerprint": fingerprint(claimed.scores),
                    "scores": scores,
                },
                "reference": {
                    "signature": reference.signature,
                    "sha256": _digest(request.reference),
                },
                "environment": {
                    "sandbox": sandbox.name,
                    "image": entry.image if sandbox.has_own_python else None,
                    "gpu": request.gpu,
                    "fairverify": __version__,
                    "python": platform.python_version(),
                    "system": platform.platform(),
                },
                "limits": asdict(request.limits),
                "tolerances": asdict(request.tolerances),
                "steps": runner.steps,
                "seconds": time.monotonic() - began,
                "finished": datetime.now(UTC).isoformat(),
            }
            write_json(out / RECORD, record)
            write_text(out / "summary.txt", printable(describe(record)) + "\n")
    return record


def describe(record: dict[str, Any]) -> str:
    parts = [
        f"Verdict: {record['verdict'].replace('_', ' ')}"
        + "".join(f"\n- {reason}" for reason in record["reasons"])
    ]
    claimed, again = record["submission"]["scores"], (record["rerun"] or {}).get("scores")
    rows = (
        [TITLES[key], number(claimed[key], 10), number(again[key], 10) if again else "none"]
        for key in SCORES
    )
    parts.append(text_table(["", "Submitted", "Re-run"], rows))
    if found := record["agreement"]:
        parts.append(
            f"{found['share']:.2%} of pairs agree, and {found['identical']:.2%} are identical. "
            f"The largest difference is {found['largest_difference']:.3g}."
        )
    if probe := record["probe"]:
        findings = {
            True: "scores changed when most images were left out. They depend on the other images, "
            "or on chance.",
            False: "scores stayed the same when most images were left out.",
            None: f"it could not be run ({probe.get('reason')}).",
        }
        parts.append(f"Probe: {findings[probe['depends_on_other_images']]}")
    parts.append(
        text_table(
            ["Step", "Seconds", "Peak MB", "Log"],
            (
                [s["step"], f"{s['seconds']:.1f}", f"{s['peak_mb']:.0f}", s["log"]]
                for s in record["steps"]
            ),
        )
    )
    parts += [
        f"Training wrote {first_few(map(quote, step['wrote']), len(step['wrote']))}."
        for step in record["steps"]
        if step.get("wrote")
    ]
    parts.append(
        "Tolerances: "
        + ", ".join(f"{name} {value:g}" for name, value in record["tolerances"].items())
    )
    sandbox = record["environment"]["sandbox"]
    parts.append(
        "NO SANDBOX: the code could have read the labels."
        if sandbox == "none"
        else f"Sandbox: {sandbox}"
    )
    return "\n\n".join(parts)
