"""The only place that puts the steps together. The commands call it, and so do users' programs.

What `score` does not need is imported on use. The platform's bundle has no `faces` and no
`mitigation`, and each room that is loaded delays the start.
"""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from .errors import FairverifyError, FairverifyWarning, SubmissionError, missing_extra
from .inputs.annotations import Annotations
from .inputs.arguments import flag, optional_path, path_text, rate, rates, real, whole
from .inputs.embeddings import Embeddings
from .inputs.entrants import is_distance
from .inputs.plain_arrays import check_arrays
from .inputs.reference import Reference
from .inputs.submission import Predictions, Submission, clean_zip, read_predictions, system_names
from .inputs.template import Template
from .kit.outputs import PathLike, atomic_file, check_free, check_outputs
from .kit.paths import PROTOCOL
from .kit.photos import skipped_warnings
from .kit.terminal import progress
from .metric.scores import measure
from .statistics.evaluation import Assessed, assess, assess_entry, with_details, with_intervals
from .views.evaluation import Evaluation
from .views.result import Result

if TYPE_CHECKING:
    from .faces.photo_set import PhotoSet
    from .results.suspects import Suspects
    from .views.comparison import Comparison
    from .views.vectors import Embedded, Mitigated


def _warn(messages: Iterable[str], depth: int = 2) -> None:
    """`depth` counts our own frames, so that a warning points to the caller's line."""
    for message in messages:
        warnings.warn(message, FairverifyWarning, stacklevel=depth + 1)


def _reference(reference: PathLike | Reference) -> Reference:
    if isinstance(reference, Reference):
        return reference
    return Reference.load(path_text("reference", reference, "a folder or a Reference"))


def _template(template: PathLike | Template) -> Template:
    return template if isinstance(template, Template) else Template.load(template)


def _embeddings(name: str, given: PathLike | Embeddings) -> Embeddings:
    if isinstance(given, Embeddings):
        return given
    return Embeddings.load(path_text(name, given, "a path or fairverify.Embeddings(ids, vectors)"))


def score(
    submission: Submission,
    reference: PathLike | Reference,
    *,
    intervals: bool = False,
    seed: int = 0,
    details: bool = False,
    threshold: float | None = None,
    fmr: float | None = None,
) -> Result:
    """Score a submission (a path, a DataFrame or `Embeddings`) against a reference.

    `intervals` adds intervals, p-values and noise floors to `to_dict()`. `details` adds those,
    the error rates and the breakdown. `threshold` and `fmr` do too: they set the score at which
    groups are compared, directly or by the overall false match rate.

    Raises `SubmissionError` if the submission is refused, and `FaultyReferenceError` if the
    reference is at fault.
    """
    if fmr is not None and threshold is not None:
        raise FairverifyError("--fmr and --threshold both set the threshold. Give one.")
    fmr, threshold = rate("fmr", fmr), real("threshold", threshold)
    if seed is not None:  # numpy takes None for a new seed each time
        seed = whole("seed", seed, least=0)
    reference = _reference(reference)
    evaluation = assess_entry(read_predictions(submission, reference.template), reference)
    # Without inference, the rates are most of what there is to say.
    if details or fmr is not None or threshold is not None or evaluation.inference is None:
        evaluation = with_details(evaluation, seed, fmr, threshold)
    elif intervals:
        evaluation = with_intervals(evaluation, seed)
    _warn(evaluation.assessment.warnings)
    why_no_report = (
        f"A report needs to know the {' and the '.join(reference.images.protocol.unknown)}, and "
        "this reference does not. --details and --paper give the figures that can be had without "
        "them."
    )
    return Result(evaluation, seed, why_no_report, details)


def score_arrays(
    *, labels: ArrayLike, scores: ArrayLike, groups: Any, strata: Any = None, min_cell: int = 1
) -> Result:
    """Score pairs that are already in memory. Each argument has one row per pair.

    `labels` is 1 or True for the same person and 0 or False otherwise. `groups` and `strata`
    are any values, in one column or several; None, NaN or "" keeps a pair out of every cell,
    which is how to mark a mixed pair. Without `strata` there is one stratum.
    """
    design, values, signature = check_arrays(labels, scores, groups, strata, min_cell)
    measured = measure(design, values)
    assessment = assess(measured, signature, [])
    _warn(assessment.warnings)
    why_no_report = "A report needs to know the people, so it needs a reference."
    return Result(Assessed(measured, None, assessment), 0, why_no_report)


def _compare(
    systems: Mapping[str, Submission], reference: PathLike | Reference, fmr: float | None
) -> "Comparison":
    from .statistics.comparison import compare_systems, with_twin_warnings
    from .views.comparison import Comparison

    fmr, reference = rate("fmr", fmr), _reference(reference)
    entries = {}
    for name, submission in progress(systems.items(), "Reading"):
        try:
            predictions = read_predictions(submission, reference.template)
        except SubmissionError as problem:
            if isinstance(submission, str | os.PathLike):  # the message names its file
                raise
            raise SubmissionError(f"{name}: {problem}") from None
        # Many systems' vectors would fill the memory, and only their scores are needed.
        entries[name] = replace(predictions, embeddings=None)
    return Comparison(with_twin_warnings(compare_systems(entries, reference, fmr)))


def compare_all(
    systems: Mapping[str, Submission] | Sequence[Submission],
    reference: PathLike | Reference,
    *,
    fmr: float | None = None,
) -> "Comparison":
    """Set two or more submissions side by side. In a list, files go by their own names."""
    if isinstance(systems, Mapping):
        named = {str(name): submission for name, submission in systems.items()}
    elif isinstance(systems, list | tuple):
        named = dict(zip(system_names(systems), systems, strict=True))
    else:
        raise TypeError(f"systems is a list or a dict, not {type(systems).__name__}.")
    if len(named) < 2:
        raise FairverifyError("A comparison needs two systems or more. For one, use `score`.")
    found = _compare(named, reference, fmr)
    _warn(found.warnings)
    return found


def compare(
    a: Submission,
    b: Submission,
    reference: PathLike | Reference,
    *,
    more: Sequence[Submission] = (),
    fmr: float | None = None,
) -> dict[str, Any]:
    """What `fairverify compare --json` prints, for systems named A, B, C and so on."""
    if not isinstance(more, list | tuple):
        raise TypeError(f"more is a list of submissions, not {type(more).__name__}.")
    systems = [a, b, *more]
    names = [*ascii_uppercase, *map(str, range(27, len(systems) + 1))][: len(systems)]
    return _compare(dict(zip(names, systems, strict=True)), reference, fmr).to_dict()


def check(submission: Submission, template: PathLike | Template) -> Predictions:
    """`validate`, with all that was read."""
    predictions = read_predictions(submission, _template(template))
    _warn(predictions.warnings, depth=3)
    return predictions


def validate(submission: Submission, template: PathLike) -> int:
    """Check a submission against a phase's template, and return its number of pairs or images."""
    return len(check(submission, template).scores)


def pack(
    predictions: Submission, template: PathLike | Template, out: PathLike, *, force: bool = False
) -> int:
    """Check predictions and write the zip to upload. Returns the number of pairs."""
    target = Path(out)
    if target.suffix.lower() != ".zip":
        raise FairverifyError(f"{target}: a submission's name must end in .zip.")
    check_free(target, force)
    pairs = _template(template)
    checked = check(predictions, pairs)
    with atomic_file(target, force=force) as draft:
        draft.write_bytes(clean_zip(checked, pairs))
    return len(pairs)


def evaluate(
    embeddings: Any,
    *,
    people: Any,
    groups: Any,
    given: Any = None,
    fmr: float | Sequence[float] | None = None,
    threshold: float | None = None,
    metric: str = "cosine",
    device: str = "auto",
    seed: int = 0,
) -> Evaluation:
    """Measure errors by group on every pair of images and, given several systems, choose one.

    `embeddings` is an array with a vector for each image, or a dict of such arrays by name. A row
    of NaN is a photo with no face. `people`, `groups` and `given` (the conditions) have a row for
    each image, in the same order; the last two may have several columns, and None for unknown.
    """
    from .inputs.labelled_arrays import check_labelled
    from .metric.gpu_sweep import pick_sweep
    from .statistics.planning import Plan
    from .statistics.study import study

    targets, threshold = rates("fmr", fmr), real("threshold", threshold)
    seed, by_distance = whole("seed", seed, least=0), is_distance(metric)
    images, entrants = check_labelled(embeddings, people, groups, given)
    plan = Plan.of(images, targets, threshold, by_distance, len(entrants))
    found = study(images, plan, entrants, pick_sweep(device, len(images.ids)), seed)
    _warn(found.warnings)
    return Evaluation(found)


def evaluate_files(
    systems: Sequence[str],
    *,
    images: Path | None,
    labels: Path | None,
    by: Sequence[str],
    given: Sequence[str],
    key: str | None,
    person: str | None,
    fmr: Sequence[float],
    threshold: float | None,
    metric: str,
    device: str,
    seed: int,
    shows_photos: bool,
    outputs: Sequence[Path | None],
    **embedding: Any,
) -> Evaluation:
    """`evaluate`, from files and models. Only the command offers it.

    All that can be refused is checked before any model runs.
    """
    from .datasets.labelling import Labelling
    from .datasets.roster import Roster
    from .datasets.systems import Systems
    from .faces.photo_set import PhotoSet
    from .metric.gpu_sweep import pick_sweep
    from .statistics.planning import Plan
    from .statistics.study import study

    labelling = Labelling(labels, by, given, key, person)
    sources = Systems.open(
        systems, images, [labels, labels and labels.with_name(PROTOCOL), *outputs]
    )
    if not sources.models and (unused := [k for k, v in embedding.items() if v is not None]):
        raise FairverifyError(f"--{unused[0]} is for a model, and no SYSTEM is one. Leave it out.")
    listing, has_models = sources.listing, bool(sources.models)
    roster = Roster.of(sources.ids, labelling, has_models, sources.unembedded, listing.skipped)
    entrants = {name: roster.stored(own) for name, own in sources.stored.items()}
    plan = Plan.of(roster.images, rates("fmr", fmr), threshold, is_distance(metric), len(systems))
    sweep = pick_sweep("auto" if sources.models and device == "cuda" else device, len(roster.short))
    for name, model in sources.models.items():
        assert images
        people = roster.people(list(sources.photos))
        photos = PhotoSet(images, dict(sources.photos), people, None, roster.skipped, listing)
        with warnings.catch_warnings(record=True, action="always") as said:
            vectors = _embed(model, photos, None, device=device, **embedding)
        told = [str(own.message) for own in said or () if own.category is FairverifyWarning]
        vectors = replace(vectors, name=model, warnings=told, copy=False)
        entrants[name] = roster.embedded(vectors, list(sources.photos))
    found = study(
        roster.images, plan, {name: entrants[name] for name in sources.names}, sweep, seed
    )
    if not has_models:  # or their vectors bring these along
        passed = listing.warnings + skipped_warnings(roster.skipped)
        openings = [text.partition(". ")[0] for text in passed]
        others = [text for text in found.warnings if not any(own in text for own in openings)]
        found = replace(found, warnings=passed + others)
    _warn(found.warnings)
    return Evaluation(found, roster.photos(sources.photos) if shows_photos else {})


def embed(
    model: PathLike,
    images: PathLike,
    *,
    out: PathLike | None = None,
    detector: PathLike | None = None,
    preprocess: str | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool | None = None,
    size: int | None = None,
    zoom: float | None = None,
    mirror: bool | None = None,
    annotations: PathLike | None = None,
    workers: int | None = None,
    device: str = "auto",
    force: bool = False,
) -> "Embedded":
    """Find, align and embed the face in each photo below `images`.

    The options are those of `fairverify embed`. With `out` the vectors are also written there,
    and a killed run resumes.
    """
    from .faces.photo_set import PhotoSet

    target, table = optional_path("out", out), optional_path("annotations", annotations)
    if target and target.suffix.lower() not in (".npz", ".zip"):
        raise FairverifyError(f"{target}: the name must end in .npz, or .zip to upload.")
    check_outputs([target], force=force)
    name = path_text("model", model, "a path or a name on the hub")
    ours = [Path(name), *([target, Path(f"{target}.partial")] if target else [])]
    ours += [table, table.with_name(PROTOCOL)] if table else []
    known = Annotations.load(table) if table else None
    found = _embed(
        name,
        PhotoSet.of(Path(path_text("images", images)), known, ours),
        target,
        detector=None if detector is None else path_text("detector", detector),
        mirror=flag("mirror", mirror),
        workers=None if workers is None else whole("workers", workers, least=1),
        device=device,
        force=force,
        size=size,
        zoom=zoom,
        mean=mean,
        std=std,
        bgr=bgr,
        preprocess=preprocess,
    )
    _warn(found.warnings)
    return found


def _embed(
    model: str,
    photos: "PhotoSet",
    out: Path | None,
    *,
    detector: str | None,
    mirror: bool | None,
    workers: int | None,
    device: str,
    force: bool = False,
    **preprocessing: Any,
) -> "Embedded":
    from .faces.embedding import embed_photos
    from .faces.models import Preprocessing
    from .faces.opening import open_model
    from .views.vectors import Embedded

    try:
        opened = open_model(model, Preprocessing.of(**preprocessing), device)
        found, run = embed_photos(
            opened, photos, out, detector=detector, mirror=mirror, workers=workers, force=force
        )
    except ModuleNotFoundError as problem:
        raise missing_extra("embed", problem) from None
    warned = run.detection.warnings
    return Embedded(
        found.ids, found.vectors, about=found.about, warnings=warned, copy=False, _run=run
    )


def mitigate(
    embeddings: PathLike | Embeddings,
    *,
    train: PathLike | Embeddings | None = None,
    annotations: PathLike | None = None,
    correction: PathLike | None = None,
    methods: str | Sequence[str] | None = None,
    out: PathLike | None = None,
    save: PathLike | None = None,
    seed: int = 0,
    force: bool = False,
) -> "Mitigated":
    """Lower the bias of embeddings, with a correction that is learnt from `train`, or a saved one.

    The options are those of `fairverify mitigate`.
    """
    from .mitigation.choosing import choose_correction, origin_of, training_warnings
    from .mitigation.correction import Correction
    from .mitigation.fitting import parts_named
    from .results.mitigation import Mitigation
    from .views.vectors import Mitigated

    parts, seed = parts_named(methods), whole("seed", seed, least=0)
    target, kept = optional_path("out", out), optional_path("save", save)
    saved = optional_path("correction", correction)
    table = optional_path("annotations", annotations)
    check_outputs([target, kept], force=force)
    given, choice = _embeddings("embeddings", embeddings), None
    if saved:
        if train is not None or table or kept:
            raise FairverifyError("--correction is fitted already. It goes with --out alone.")
        fitted = Correction.load(saved)
        doubts = fitted.doubts(given)
    elif train is not None and table:
        images = Annotations.load(table)
        training = given if _is_same(train, embeddings) else _embeddings("train", train)
        choice = choose_correction(training, images, parts, seed)
        fitted = choice.correction
        doubts = training_warnings(choice, given, training, images)
    else:
        raise FairverifyError("Give --train and --annotations, or a saved --correction.")
    origin, told = origin_of(given)
    corrected, doubts = fitted.apply(given), list(dict.fromkeys(told + doubts))
    if target:
        corrected.write(target, force=force)
    if kept:
        fitted.save(kept, force)
    _warn(doubts)
    selection = replace(choice.selection, corrected=origin) if choice else None
    return Mitigated(
        corrected.ids,
        corrected.vectors,
        corrected.offsets,
        about=corrected.about,
        warnings=doubts,
        copy=False,
        _mitigation=Mitigation(target, len(given.ids), doubts, fitted.method, selection),
        _before_and_after=choice.before_and_after if choice else None,
    )


def _is_same(first: PathLike | Embeddings, second: PathLike | Embeddings) -> bool:
    if isinstance(first, str | os.PathLike) and isinstance(second, str | os.PathLike):
        return os.path.exists(first) and os.path.samefile(first, second)
    return first is second


def suspects(submissions: Sequence[Path], reference: Path, top: int) -> "Suspects":
    """The labels that these submissions cast most doubt on. Only the command offers it."""
    from .statistics.suspects import find_suspects

    truth = Reference.load_with_groups(reference)
    entries: dict[str, Predictions] = {
        str(path): read_predictions(path, truth.template)
        for path in progress(submissions, "Reading")
    }
    found = find_suspects(entries, truth, top)
    _warn(found.warnings)
    return found
