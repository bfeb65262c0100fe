"""Entries from a folder of teams' submissions."""

import re
from collections import defaultdict
from pathlib import Path

from fairverify import FairverifyError, Reference
from fairverify.errors import first_few, quote
from fairverify.inputs.signature import fingerprint
from fairverify.inputs.submission import read_predictions
from fairverify.kit.paths import PHASES, Kit
from fairverify.kit.terminal import progress
from fairverify.kit.zips import is_litter
from fairverify.statistics.evaluation import evaluate

from .fact_sheets import has_sheet, is_sheet_name
from .teams import Contender, Sensitivity

# The names under which Codabench and CodaLab hand out submitted zips.
_DOWNLOADS = (re.compile(r"\d+_(.+?)_PhaseId\d+_.*"), re.compile(r"(.+) - \d+ submission\.zip"))
_KIT_FILES = [
    path.name for path in (*map(Kit.demo().template, PHASES), Kit.demo().sample_submission)
]
_PLATFORM_OUTPUT = re.compile(r" - \d+ output\.zip$")
_ISO_DATE = re.compile(r"(?<!\d)20\d\d([-_.]?)(0[1-9]|1[0-2])\1[0-3]\d")


def _natural(path: Path) -> list[str]:
    """Numbers in order, and `a.zip` before `a2.zip`."""
    parts = re.split(r"(\d+)", str(path.with_suffix("")).lower())
    return [*(part.zfill(30) if part.isdigit() else part for part in parts), "", path.suffix]


def _owner(path: Path) -> str | None:
    return next(
        (match[1] for pattern in _DOWNLOADS if (match := pattern.fullmatch(path.name))), None
    )


def _are_alike(files: list[Path]) -> bool:
    """One user's downloads, or names that differ only in numbers."""
    return (
        len({_owner(path) or re.sub(r"\d+", "", str(path.with_suffix(""))) for path in files}) <= 1
    )


def _is_series(files: list[Path]) -> bool:
    """Do the names show an order? A date does only if its year comes first."""
    if not _are_alike(files):
        return False
    if all(map(_owner, files)):
        return True
    numbers = [tuple(re.findall(r"\d+", str(path))) for path in files]
    if len(set(numbers)) < len(files) or len(set(map(len, numbers))) > 1:
        return False
    varying = [column[0] for column in zip(*numbers, strict=True) if len(set(column)) > 1]
    is_count = len(varying) <= 1 and all(len(number) not in (6, 8) for number in varying)
    return is_count or all(_ISO_DATE.search(path.name) for path in files)


def find_submissions(folder: Path) -> tuple[dict[str, list[Path]], list[str]]:
    """Each team's files, oldest first by name, and the files that were passed over.

    Copying changes file times, so they are not used.
    """
    teams: dict[str, list[Path]] = defaultdict(list)
    others = []
    for path in sorted(folder.rglob("*"), key=_natural):
        parts = path.relative_to(folder).parts
        if is_litter("/".join(parts)) or parts[0].startswith("."):
            continue
        if path.is_dir():
            teams.setdefault(parts[0], [])
        elif (len(parts) > 1 and is_sheet_name(path)) or _PLATFORM_OUTPUT.search(path.name):
            continue
        elif (
            path.suffix.lower() in (".zip", ".csv", ".npz")
            and path.name not in _KIT_FILES
            and not is_sheet_name(path)
        ):
            teams[parts[0] if len(parts) > 1 else _owner(path) or path.stem].append(path)
        else:
            others.append("/".join(parts))
    if not any(teams.values()):
        raise FairverifyError(
            f"{folder}: no submissions. Give each team a TEAM.zip, or a folder of zips."
        )
    (name, files), *rest = teams.items()
    if not rest and not _are_alike(files) and (folder / name).is_dir():
        if all(map(_owner, files)):  # a platform's download, unzipped
            return find_submissions(folder / name)
        raise FairverifyError(
            f"{folder} holds only {name}/, which would be one team. If the teams are inside it, "
            "rank that folder."
        )
    return teams, others


def _last_valid(team: str, files: list[Path], folder: Path, reference: Reference) -> Contender:
    entry = Contender(team, fact_sheet=has_sheet(folder / team))
    for path in reversed(files):
        name = path.relative_to(folder).as_posix()
        try:
            predictions = read_predictions(path, reference.template, name)
        except FairverifyError as problem:
            entry.notes.append(str(problem).replace("\n-", ""))
            continue
        evaluation = evaluate(predictions, reference, public=True)
        entry.scores, entry.submission = evaluation.measured.scores, name
        entry.fingerprint = fingerprint(predictions.scores)
        entry.sensitivity = Sensitivity.of(evaluation)
        entry.notes += evaluation.facts["warnings"]
        if not _is_series(files):
            entry.notes.append(
                f"Its {len(files)} files are not a numbered series. {name} was taken as the last."
            )
        newest = max(files[: files.index(path) + 1], key=lambda file: file.stat().st_mtime)
        if newest.stat().st_mtime > path.stat().st_mtime + 60:
            entry.notes.append(
                f"{name} is last by name, but {newest.name} is the newer file. Number the files "
                "in the order they were sent."
            )
        break
    return entry


def score_folder(folder: Path, reference: Reference) -> tuple[list[Contender], list[str]]:
    """The entries, and warnings about the folder."""
    teams, others = find_submissions(folder)
    entries = [
        _last_valid(team, files, folder, reference)
        for team, files in progress(teams.items(), "Scoring")
    ]
    by_place: dict[str, list[str]] = defaultdict(list)
    for name in others:
        by_place[name.partition("/")[0] if "/" in name else ""].append(quote(name))
    return entries, [
        f"Passed over {first_few(names, len(names))}. A submission is a .zip, .csv or .npz that "
        "is not "
        "named as one of the starting kit's files."
        for names in by_place.values()
    ]
