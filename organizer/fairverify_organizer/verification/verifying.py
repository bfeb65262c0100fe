"""One verification or sealed run, from the entry to its record."""

import os
import platform
import tempfile
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from fairverify import (
    FairverifyError,
    FaultyReferenceError,
    Reference,
    SubmissionError,
    __version__,
)
from fairverify.io.outputs import atomic_folder, check_empty, write_json, write_text
from fairverify.io.pair_files import EMBEDDINGS, PREDICTIONS, write_pairs
from fairverify.io.paths import Kit
from fairverify.io.photos import open_photo, require_photos
from fairverify.io.signature import fingerprint
from fairverify.io.tables import read_table
from fairverify.io.terminal import note, printable, progress
from fairverify.metrics.arrays import Array
from fairverify.metrics.scores import measure
from fairverify.metrics.worst_group import USUAL_FMR, EveryGroup
from fairverify.scoring.submission import Predictions, read_predictions

from ..building.reserve import read_batches
from .agreement import Tolerances, disagreements, pair_agreement
from .containers import Container
from .dealt import DealtRun, stand_ins
from .entry import Entry, digest_of
from .probe import examine, probe
from .records import RECORD, RERUNS, SUMMARY
from .results import (
    EntryDigest,
    Environment,
    Judgement,
    ReferenceDigest,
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
class Confinement:
    limits: Limits
    gpu: bool
    sandbox: bool
    install_variables: dict[str, str]


@dataclass(frozen=True)
class Request:
    entry: Path
    submission: Path | None  # None: a sealed run
    reference: Path
    images: Path
    out: Path
    confinement: Confinement
    team: str | None = None
    tolerances: Tolerances = field(default_factory=Tolerances)
    training: tuple[Path, Path] | None = None  # images and annotations, to retrain
    probe: bool = True
    saved: Path | None = None  # where a run on the reserve keeps its batches, to resume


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
    limits, gpu = request.confinement.limits, request.confinement.gpu
    if not request.confinement.sandbox:
        return Sandbox(limits, gpu)
    if entry.image:
        return Container(limits, gpu, entry.image, scratch)
    reference = request.reference.resolve()
    kit = Kit.around(reference)
    secrets = [kit.root if kit else reference, reference, request.images, request.entry]
    secrets += [request.submission or request.out, Path.cwd(), Path.home()]
    return Bubblewrap(limits, gpu, secrets, scratch)


def _stage(request: Request, reference: Reference, scratch: Path) -> Entry:
    entry = Entry.stage(request.entry, scratch / "entry")
    if request.training and not entry.train:
        raise SubmissionError(
            f"{request.entry} has no train command. Ask the team for one, or leave out --retrain."
        )
    if reference.rules.wants_embeddings and not entry.embeds:
        raise SubmissionError(
            f"{request.entry} has a predict command, but it would be given no pairs here. Ask "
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


def _about(path: Path, reference: Reference) -> tuple[Array, Submitted]:
    """A submission's scores for the pairs, and what identifies it."""
    vectors_only = reference.rules.wants_embeddings
    scores = read_predictions(path, reference.template, vectors_only=vectors_only).scores
    return scores, _identified(path, reference, scores)


def _identified(path: Path, reference: Reference, scores: Array) -> Submitted:
    found, worst = measure(reference.design, scores).scores, _worst_group(reference, scores)
    return Submitted(path.name, digest_of(path), found, fingerprint(scores), worst)


def _keep(found: Predictions, reference: Reference, out: Path, names: tuple[str, str]) -> Submitted:
    if found.embeddings:
        found.embeddings.write(path := out / names[0])
    else:
        write_pairs(path := out / names[1], reference.template, found.scores)
    return _identified(path, reference, found.scores)


def _judge(
    request: Request,
    runner: Runner,
    reference: Reference,
    photos: dict[int, Path],
    claim: tuple[Array, Submitted] | None,
) -> Judgement:
    """Run every step. With no claim to check, what the entry writes becomes its submission."""
    dealt = None
    if (batch := read_batches(request.reference, reference)) is not None:
        kit = Kit(Path(os.path.abspath(request.reference)).parents[1])  # private/ may be a link
        dealt = DealtRun(runner, reference, batch, photos, stand_ins(kit))

    def answer(name: str, rows: Array) -> Predictions:
        return runner.answer(name, runner.disguise(name, reference.template, rows, photos))

    try:
        if runner.entry.requirements:
            runner.install(request.confinement.install_variables)
        if request.training:
            runner.train(*request.training)
        if dealt:
            result = dealt.answer(request.saved or runner.scratch / "batches")
        else:
            name = "embed" if runner.entry.embeds else "predict"
            result = answer(name, np.arange(len(reference)))
    except StepFailedError as failure:
        if failure.verdict in ("crashed", "invalid_output"):
            for path in progress(photos.values(), "Checking the images"):
                open_photo(path)  # a damaged one is the organizer's fault, and is refused by name
        return Judgement(failure.verdict, [str(failure)], claim[1] if claim else None)
    rerun = _keep(result, reference, runner.logs, RERUNS if claim else (EMBEDDINGS, PREDICTIONS))
    claimed, about = claim or (result.scores, rerun)
    again, allowed = result.scores, request.tolerances
    rng = np.random.default_rng()  # from the operating system: nobody can know it in advance
    examination = (
        partial(dealt.examine, result, allowed)
        if dealt
        else partial(examine, answer, reference, again, runner.entry.embeds, allowed, rng)
    )
    agreement = pair_agreement(claimed, again, allowed.pair)
    reasons = disagreements(about.scores, rerun.scores, agreement.share, allowed)
    return Judgement(
        verdict="differs" if reasons else "reproduced",
        reasons=reasons,
        submission=about,
        rerun=rerun,
        agreement=agreement if claim else None,
        probe=probe(runner, examination, allowed) if request.probe else None,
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
        gpu=sandbox.gpu,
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
        limits=sandbox.limits,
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
                for name in (EMBEDDINGS, PREDICTIONS, *RERUNS):
                    (out / name).unlink(missing_ok=True)
            else:
                record = _record(request, runner, reference, found, began)
                write_json(out / RECORD, record)
                write_text(out / SUMMARY, printable(describe(record)) + "\n")
                return record
    note(f"\nStopped, with no verdict. The logs so far are in {request.out}.")
    raise KeyboardInterrupt
