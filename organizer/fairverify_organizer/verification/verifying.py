"""One verification or sealed run, from the entry to its record."""

import platform
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from fairverify import (
    FairverifyError,
    FaultyReferenceError,
    Reference,
    SubmissionError,
    __version__,
)
from fairverify.inputs.signature import fingerprint
from fairverify.inputs.submission import Predictions, read_predictions
from fairverify.inputs.tables import read_table
from fairverify.kit.outputs import atomic_folder, check_empty, write_json, write_text
from fairverify.kit.pair_files import EMBEDDINGS, PREDICTIONS, write_pairs
from fairverify.kit.paths import Kit
from fairverify.kit.photos import open_photo, require_photos
from fairverify.kit.terminal import note, printable, progress
from fairverify.metric.arrays import Array
from fairverify.metric.scores import measure
from fairverify.metric.worst_group import USUAL_FMR, EveryGroup

from .agreement import Tolerances, disagreements, pair_agreement
from .containers import Container
from .entry import Entry, digest_of
from .probe import probe
from .records import RECORD, SUMMARY
from .results import (
    EntryDigest,
    Environment,
    Judgement,
    ReferenceDigest,
    Scored,
    Submitted,
    Verification,
    WorstFnmr,
)
from .runner import Runner, StepFailedError
from .sandboxes import Bubblewrap, Sandbox
from .summary import describe
from .supervision import Limits

_BRIEF = 10  # seconds; a shorter step may end before its container is found


@dataclass(frozen=True)
class Request:
    entry: Path
    submission: Path | None  # None: a sealed run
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


def _sandbox(request: Request, entry: Entry, scratch: Path) -> Sandbox:
    if not request.sandbox:
        return Sandbox(request.limits, request.gpu)
    if entry.image:
        return Container(request.limits, request.gpu, entry.image, scratch)
    reference = request.reference.resolve()
    kit = Kit.around(reference)
    secrets = [kit.root if kit else reference, reference, request.images, request.entry]
    secrets += [request.submission or request.out, Path.cwd(), Path.home()]
    return Bubblewrap(request.limits, request.gpu, secrets, scratch)


def _stage(request: Request, reference: Reference, scratch: Path) -> Entry:
    entry = Entry.stage(request.entry, scratch / "entry")
    if request.training and not entry.train:
        raise SubmissionError(
            f"{request.entry} has no train command. Ask the team for one, or leave out --retrain."
        )
    if reference.rules.wants_embeddings and not entry.embeds:
        raise SubmissionError(
            f"{request.entry} has a predict command, but this challenge gives out no pairs. Ask "
            "the team for an embed command."
        )
    return entry


def _worst_group(reference: Reference, scores: Array) -> WorstFnmr | None:
    """For `rank --rule worst-group`. A few pairs, too few to fail a tolerance, can move it."""
    try:
        groups = EveryGroup.of(reference.design, reference.rules.fmr or USUAL_FMR)
    except FaultyReferenceError:
        return None
    return WorstFnmr(groups.fmr, groups.worst(scores).fnmr)


def _scored(reference: Reference, scores: Array) -> Scored:
    found = measure(reference.design, scores).scores
    return Scored(found, fingerprint(scores), _worst_group(reference, scores))


def _about(path: Path, reference: Reference) -> tuple[Array, Submitted]:
    """A submission's scores for the pairs, and what identifies it."""
    vectors_only = reference.rules.wants_embeddings
    scores = read_predictions(path, reference.template, vectors_only=vectors_only).scores
    return scores, Submitted(path.name, digest_of(path), _scored(reference, scores))


def _keep(found: Predictions, reference: Reference, out: Path) -> Path:
    if found.embeddings:
        found.embeddings.write(out / EMBEDDINGS)
        return out / EMBEDDINGS
    write_pairs(out / PREDICTIONS, reference.template, found.scores)
    return out / PREDICTIONS


def _judge(
    request: Request,
    runner: Runner,
    reference: Reference,
    photos: dict[int, Path],
    claim: tuple[Array, Submitted] | None,
) -> Judgement:
    """Run every step. With no claim to check, what the entry writes becomes its submission."""
    try:
        if runner.entry.requirements:
            runner.install(request.install_variables)
        if request.training:
            runner.train(*request.training)
        name, rows = "embed" if runner.entry.embeds else "predict", np.arange(len(reference))
        result = runner.answer(name, runner.disguise(name, reference.template, rows, photos))
    except StepFailedError as failure:
        if failure.verdict in ("crashed", "invalid_output"):
            for path in progress(photos.values(), "Checking the images"):
                open_photo(path)  # a damaged one is the organizer's fault, and is refused by name
        return Judgement(failure.verdict, [str(failure)], claim[1] if claim else None)
    claimed, about = claim or _about(_keep(result, reference, runner.logs), reference)
    again, allowed = result.scores, request.tolerances
    rerun, agreement = _scored(reference, again), pair_agreement(claimed, again, allowed.pair)
    reasons = disagreements(about.scored.scores, rerun.scores, agreement.share, allowed)
    return Judgement(
        verdict="differs" if reasons else "reproduced",
        reasons=reasons,
        submission=about,
        rerun=rerun,
        agreement=agreement if claim else None,
        probe=probe(runner, reference, photos, again, allowed) if request.probe else None,
    )


def _record(
    request: Request, runner: Runner, reference: Reference, judgement: Judgement, began: float
) -> Verification:
    entry, sandbox = runner.entry, runner.sandbox
    outcomes = [step.outcome for step in runner.steps]
    is_unseen = any(own.peak_mb is None and own.seconds > _BRIEF for own in outcomes)
    environment = Environment(
        sandbox=sandbox.name,
        image=entry.image if sandbox.has_own_python else None,
        gpu=request.gpu,
        fairverify=__version__,
        python=platform.python_version(),
        system=platform.platform(),
    )
    return Verification(
        team=request.team,
        sealed=request.submission is None,
        judgement=judgement,
        entry=EntryDigest(request.entry.resolve().name, entry.digest, bool(request.training)),
        reference=ReferenceDigest(reference.signature, digest_of(request.reference)),
        environment=environment,
        limits=request.limits,
        enforced={
            name: "nothing" if how == "polling" and is_unseen and name != "output" else how
            for name, how in sandbox.enforced.items()
        },
        tolerances=request.tolerances,
        steps=runner.steps,
        seconds=time.monotonic() - began,
        finished=datetime.now(UTC).isoformat(),
    )


def verify(request: Request) -> Verification:
    """Check an entry against its submission or, with none, make the submission in a sealed run."""
    check_empty(request.out)
    began = time.monotonic()
    reference = Reference.load_with_groups(request.reference)
    _check_inputs(request, reference)
    claim = _about(request.submission, reference) if request.submission else None
    used = reference.template.used.tolist()
    files = require_photos(request.images, [reference.images.ids[i] for i in used])
    with tempfile.TemporaryDirectory(prefix="fairverify-", ignore_cleanup_errors=True) as scratch:
        entry = _stage(request, reference, Path(scratch))
        sandbox = _sandbox(request, entry, Path(scratch))
        with atomic_folder(request.out) as out:
            runner = Runner(entry, sandbox, Path(scratch), out)
            try:
                found = _judge(
                    request, runner, reference, dict(zip(used, files, strict=True)), claim
                )
            except KeyboardInterrupt:
                if not any(out.glob("*.log")):
                    raise
                for name in (EMBEDDINGS, PREDICTIONS):
                    (out / name).unlink(missing_ok=True)
            else:
                record = _record(request, runner, reference, found, began)
                write_json(out / RECORD, record)
                write_text(out / SUMMARY, printable(describe(record)) + "\n")
                return record
    note(f"\nStopped, with no verdict. The logs so far are in {request.out}.")
    raise KeyboardInterrupt
