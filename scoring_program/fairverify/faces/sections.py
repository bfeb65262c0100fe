"""How a model is fed, and which faces were found, in words."""

from dataclasses import astuple
from typing import assert_never

from ..errors import count, few_quoted, in_series
from ..io.provenance import Caveat, ModelInput
from ..report.provenance import colours_text
from ..report.table import Table
from .results import Detection, EmbeddingRun, Feeding, FeedingTrial

_RANGES = {(127.5, 127.5): "from -1 to 1", (0, 1): "from 0 to 255", (0, 255): "from 0 to 1"}
_LOOK_IT_UP = (
    "Look up what the model takes, and give --preprocess PRESET, or --mean, --std and --bgr."
)


def as_options(feeding: Feeding) -> str:
    mean, std = colours_text(feeding.mean), colours_text(feeding.std)
    return f"--mean {mean} --std {std}{' --bgr' * feeding.bgr}"


def _named(feeding: Feeding) -> str:
    scalings = set(zip(feeding.mean, feeding.std, strict=True))
    usual = _RANGES.get(scalings.pop()) if len(scalings) == 1 else None
    scaling = usual or f"with mean {colours_text(feeding.mean)} and std {colours_text(feeding.std)}"
    return f"{'BGR' if feeding.bgr else 'RGB'} {scaling}"


def describe_trial(trial: FeedingTrial | None, fed: ModelInput) -> str:
    if trial is None:
        return ""
    people = f"{trial.people} people" if trial.people else "people who are not known"
    if trial.telling:
        text = (
            f"On {trial.photos} photos of {people}, the best way to feed it is "
            f"{_named(trial.best)}, which sets matches {trial.separation:.1f} deviations above "
            "strangers."
        )
    else:
        text = f"A trial on {trial.photos} photos of {people} could not show how to feed it."
        if (fed.mean, fed.std, fed.bgr) != astuple(trial.best):
            return text
        text += f" It is fed in the way that led, {_named(trial.best)}."
    if not (trial.rivals and (rival := trial.rivals[0]).behind is not None):
        return text
    verdict = "clearly worse" if rival.clearly_worse else "too close to call"
    return (
        f"{text} The next, {_named(rival.feeding)}, is {rival.behind:.2f} behind (standard error "
        f"{rival.error:.2f}){f', which is {verdict}' * trial.telling}."
    )


def questioned(trial: FeedingTrial) -> str:
    return (
        f"The model told these photos apart better when it was fed {_named(trial.best)} than as "
        "it was fed here, though they show too few people to be sure. Look up what it takes, or "
        "embed more people."
    )


def _guessed(trial: FeedingTrial | None) -> str:
    if trial is None:
        why = "there are too few photos with a face to try each way"
    elif not trial.telling:
        why = "these photos show too few people, or it hardly tells them apart in any way"
    else:
        close = [trial.best, *trial.close]
        why = f"{in_series(map(_named, close), len(close))} are too close to call"
    return f"How the model is fed is a guess, so the choice is unsure: {why}. {_LOOK_IT_UP}"


def _doubt(doubt: Caveat, run: EmbeddingRun) -> str:
    match doubt:
        case "unaligned":
            return (
                "With --detector none, the faces must be aligned already, but in many of these the "
                "eyes are not where the model expects them. Leave out --detector none."
            )
        case "faceless":
            return (
                f"No face was found in {count(len(run.detection.no_face), 'photo')}, so their "
                "middles were embedded. For faces that are aligned already, use --detector none."
            )
        case "outdone":
            assert run.trial
            best = run.trial.best
            return (
                f"The model tells people apart clearly better when it is fed {_named(best)} "
                "than it does as it was fed here. Embed the photos again with "
                f"{as_options(best)}, or with --preprocess auto alone."
            )
        case "guessed":
            return _guessed(run.trial)
        case "alike":
            cause = "the model is probably fed wrongly: check --mean, --std, --bgr and --zoom"
            if run.preprocessing.detector == "none":
                cause = "the faces are probably not aligned: leave out --detector none"
            return (
                "Two photos at random have a cosine over 0.4, where strangers should be near 0. "
                f"Unless they show few people, {cause}."
            )
        case _:
            assert_never(doubt)


def caveat_warnings(run: EmbeddingRun) -> list[str]:
    return [_doubt(doubt, run) for doubt in run.doubts]


def describe_run(run: EmbeddingRun) -> str:
    own, text = run.left_out, describe_detection(run.detection)
    others = [
        f"{count(len(own.skipped), 'other file')} skipped" * bool(own.skipped),
        f"{len(own.passed_over):,} hidden or for thumbnails" * bool(own.passed_over),
        f"{count(own.unlisted, 'photo')} not in the annotations" * bool(own.unlisted),
    ]
    no_face = f"No face: {few_quoted(run.detection.no_face)}." * bool(run.detection.no_face)
    return "\n".join(filter(None, [text, "; ".join(filter(None, others)), no_face]))


def describe_detection(found: Detection) -> str:
    counts = (f"{size:,} {status.replace('_', ' ')}" for status, size in found.counts.items())
    text = f"{found.images:,} images: {', '.join(counts)}"
    rows = [
        [
            own.group,
            f"{own.images:,}",
            f"{own.failures}",
            f"{own.failure_rate:.2%}",
            f"{own.doubtful}",
        ]
        for own in found.groups
    ]
    header = ["Group", "Images", "No face, or no photo", "Rate", "Doubtful"]
    return f"{text}\n{Table(header, rows).text()}" if rows else text
