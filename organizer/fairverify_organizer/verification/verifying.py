"""One verification or sealed run, from the entry to its record."""

import tempfile
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from fairverify import FairverifyError, SubmissionError
from fairverify.io.outputs import atomic_folder, check_empty, write_json, write_text
from fairverify.io.paths import EMBEDDINGS, PREDICTIONS
from fairverify.io.tables import read_table
from fairverify.io.template import write_pairs
from fairverify.io.terminal import note, printable, progress
from fairverify.labels.pixels import open_photo
from fairverify.metrics.arrays import Array
from fairverify.scoring.submission import Predictions, read_predictions

from .agreement import Tolerances, disagreements, pair_agreement
from .containers import Container
from .entry import Entry, digest_of
from .inputs import PhaseInputs
from .probe import DealtRun, examine, probe
from .records import RECORD, RERUNS, SUMMARY, Environment, Judgement, Submitted, Verification
from .runner import Runner, StepFailedError
from .sandboxes import Bubblewrap, Sandbox
from .supervision import Limits

_BRIEF = 10  # seconds; a shorter step may end before its container is found


@dataclass(frozen=True)
class Confinement:
    limits: Limits
    gpu: bool
    sandbox: bool
    install_variables: dict[str, str]


@dataclass(frozen=True)
class Request:
    entry: Path
    phase: PhaseInputs
    out: Path
    confinement: Confinement
    submission: Path | None = None  # None: a sealed run
    team: str | None = None
    tolerances: Tolerances = field(default_factory=Tolerances)
    training: tuple[Path, Path] | None = None  # images and annotations, to retrain
    probe: bool = True
    saved: Path | None = None  # where a run on the reserve keeps its batches, to resume


def _check_inputs(request: Request) -> None:
    """What is handed to the entry must not hold the answers."""
    phase = request.phase
    for folder in (request.entry, *(request.training or ())):
        if phase.folder.resolve().is_relative_to(folder.resolve()):
            raise FairverifyError(
                f"{folder} holds the reference, so the entry could read it. Move one of them."
            )
    if request.training:
        images, annotations = request.training
        if phase.images.resolve().is_relative_to(images.resolve()):
            raise FairverifyError(
                f"{images} holds the test images under their own names. Give the training images "
                "alone."
            )
        ids = read_table(annotations, ["TEMPLATE_ID"]).fields["TEMPLATE_ID"]
        if (phase.reference.template.index.find(ids) >= 0).any():
            raise FairverifyError(
                f"{annotations} has labels of the reference's images. Give the training "
                "annotations alone."
            )


def _claim(path: Path, phase: PhaseInputs) -> tuple[Array, Submitted]:
    """A submission's scores for the pairs, and what identifies it."""
    vectors_only = phase.reference.rules.wants_embeddings
    scores = read_predictions(path, phase.reference.template, vectors_only=vectors_only).scores
    return scores, phase.identify(path, scores)


def _stage(request: Request, scratch: Path) -> Entry:
    entry = Entry(request.entry, scratch / "entry")
    if request.training and not entry.train:
        raise SubmissionError(
            f"{request.entry} has no train command. Ask the team for one, or leave out --retrain."
        )
    if request.phase.reference.rules.wants_embeddings and not entry.embeds:
        raise SubmissionError(
            f"{request.entry} has a predict command, but it would be given no pairs here. Ask "
            "the team for an embed command."
        )
    return entry


def _sandbox(request: Request, entry: Entry, scratch: Path) -> Sandbox:
    limits, gpu, phase = request.confinement.limits, request.confinement.gpu, request.phase
    if not request.confinement.sandbox:
        return Sandbox(limits, gpu)
    if entry.image:
        return Container(limits, gpu, entry.image, scratch)
    kit = [phase.kit.root, phase.kit.private] if phase.kit else []  # the second may be a link
    secrets = [*kit, phase.folder, phase.images]
    secrets += [request.entry, request.submission or request.out, Path.cwd(), Path.home()]
    return Bubblewrap(limits, gpu, secrets, scratch)


def _judge(request: Request, runner: Runner, claim: tuple[Array, Submitted] | None) -> Judgement:
    """Run every step. With no claim to check, what the entry writes becomes its submission."""
    phase, reference, allowed = request.phase, request.phase.reference, request.tolerances

    def answer(name: str, rows: Array) -> Predictions:
        return runner.answer(name, reference.template.only(rows), phase.photos)

    try:
        if runner.entry.requirements:
            runner.install(request.confinement.install_variables)
        if request.training:
            runner.train(*request.training)
        if phase.batch is None:
            embeds = runner.entry.embeds
            whole = answer("embed" if embeds else "predict", np.arange(len(reference)))
            rng = np.random.default_rng()  # from the operating system, so nobody can foresee it
            examination = partial(examine, answer, reference, whole.scores, embeds, allowed, rng)
        else:
            dealt = DealtRun(runner, phase, phase.batch)
            whole = dealt.answer(request.saved or runner.scratch / "batches")
            examination = partial(dealt.examine, whole, allowed)
    except StepFailedError as failure:
        if failure.verdict in ("crashed", "invalid_output"):
            for path in progress(phase.photos.values(), "Checking the images"):
                open_photo(path)  # a damaged one is the organizer's fault, and is refused by name
        return Judgement(failure.verdict, [str(failure)], claim[1] if claim else None)
    vectors_file, scores_file = RERUNS if claim else (EMBEDDINGS, PREDICTIONS)
    if whole.embeddings:
        whole.embeddings.write(kept := runner.logs / vectors_file)
    else:
        write_pairs(kept := runner.logs / scores_file, reference.template, whole.scores)
    rerun = phase.identify(kept, whole.scores)
    claimed, submission = claim or (whole.scores, rerun)
    agreement = pair_agreement(claimed, whole.scores, allowed.pair)
    reasons = disagreements(submission.scores, rerun.scores, agreement.share, allowed)
    probed = probe(runner, examination, allowed) if request.probe else None
    verdict = "differs" if reasons else "reproduced"
    return Judgement(verdict, reasons, submission, rerun, agreement if claim else None, probed)


def _record(request: Request, runner: Runner, judgement: Judgement, began: float) -> Verification:
    entry, sandbox, phase = runner.entry, runner.sandbox, request.phase
    is_unseen = any(step.peak_mb is None and step.seconds > _BRIEF for step in runner.steps)
    name, image = request.entry.resolve().name, entry.image if sandbox.has_own_python else None
    return Verification(
        team=request.team,
        sealed=request.submission is None,
        judgement=judgement,
        entry={"name": name, "sha256": entry.digest, "retrained": bool(request.training)},
        reference={"signature": phase.reference.signature, "sha256": digest_of(phase.folder)},
        environment=Environment(sandbox.name, image, sandbox.gpu),
        limits=sandbox.limits,
        enforced={
            limit: "nothing" if how == "polling" and is_unseen and limit != "output" else how
            for limit, how in sandbox.enforced.items()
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
    _check_inputs(request)
    claim = _claim(request.submission, request.phase) if request.submission else None
    with tempfile.TemporaryDirectory(prefix="fairverify-", ignore_cleanup_errors=True) as scratch:
        entry = _stage(request, Path(scratch))
        sandbox = _sandbox(request, entry, Path(scratch))
        with atomic_folder(request.out) as out:
            runner = Runner(entry, sandbox, Path(scratch), out)
            try:
                judgement = _judge(request, runner, claim)
            except KeyboardInterrupt:
                if not any(out.glob("*.log")):
                    raise
                for name in (EMBEDDINGS, PREDICTIONS, *RERUNS):
                    (out / name).unlink(missing_ok=True)
            else:
                record = _record(request, runner, judgement, began)
                write_json(out / RECORD, record)
                write_text(out / SUMMARY, printable(record.text()) + "\n")
                return replace(record, out=request.out)
    note(f"\nStopped, with no verdict. The logs so far are in {request.out}.")
    raise KeyboardInterrupt
