"""What teams hand in as files: their submissions, and their fact sheets."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from fairverify import FairverifyError, Reference, SubmissionError
from fairverify.errors import Notice, quote
from fairverify.io.local.unpacking import unpack
from fairverify.io.paths import PHASES, Kit
from fairverify.io.terminal import progress
from fairverify.io.text import loose_spelling, tidy
from fairverify.io.zips import is_litter
from fairverify.scoring.submission import Predictions, read_predictions

from ..verification.records import RECORD
from .admission import Admission
from .measuring import Measurer
from .receipts import Receipt, is_submission_list, read_receipts
from .results import Contender

_TITLE = re.compile(r"[ _-]*fact.?sheet[ _-]*", re.I)
TOOLS = (".git", ".gitignore", ".gitkeep", ".svn", ".Trashes", "lost+found")
_KIT_FILES = [
    path.name for path in (*map(Kit.demo().template, PHASES), Kit.demo().sample_submission)
]
_PLATFORM_OUTPUT = re.compile(r" - \d+ output\.zip$")
_ISO_DATE = re.compile(r"(?<!\d)20\d\d([-_.]?)(0[1-9]|1[0-2])\1[0-3]\d")


def is_submission_name(path: Path) -> bool:
    """A zip or a table that only mentions a fact sheet is more likely a submission."""
    return path.suffix.lower() in (".zip", ".csv", ".npz") and not _TITLE.fullmatch(path.stem)


def is_sheet_name(path: Path) -> bool:
    return bool(_TITLE.search(path.stem)) and not is_submission_name(path)


def _is_filled(path: Path) -> bool:
    blank = Kit.demo().fact_sheet.read_bytes().split()
    return any(
        file.is_file() and not is_litter(file.name) and file.read_bytes().split() not in ([], blank)
        for file in (path, *path.rglob("*"))
    )


def has_sheet(folder: Path) -> bool:
    """For a team's own folder of submissions."""
    return any(is_sheet_name(path) and _is_filled(path) for path in folder.glob("*"))


def credit_sheets(entries: list[Contender], folder: Path) -> list[Notice]:
    """Mark the teams that a file in `folder` is named after, and warn of the other files."""
    warnings: list[Notice] = []
    for path in sorted(folder.iterdir()):
        if is_litter(path.name):
            continue
        names = set(map(tidy, (path.name, path.stem, _TITLE.sub("", path.stem))))
        owners = [entry for entry in entries if entry.team in names] or [
            entry for entry in entries if loose_spelling(entry.team) in map(loose_spelling, names)
        ]
        if len(owners) != 1:
            text = f"{path} is not named after one team, and was ignored."
            warnings.append(Notice("fact-sheet-unmatched", text))
        elif not _is_filled(path):
            warnings.append(Notice("fact-sheet-blank", f"{path} is not filled in."))
        else:
            owners[0].fact_sheet = True
    return warnings


def _natural(path: Path) -> list[str]:
    """Numbers in order, and `a.zip` before `a2.zip`."""
    parts = re.split(r"(\d+)", str(path.with_suffix("")).lower())
    return [*(part.zfill(30) if part.isdigit() else part for part in parts), "", path.suffix]


def _owner(path: Path) -> str:
    return Receipt.of_file(path.name).owner


def _is_stray_link(path: Path, top: Path) -> bool:
    """A link to a folder is followed only where a team's own folder would be."""
    is_link = os.path.islink(path) and os.path.isdir(path)
    return is_link and (path.parent != top or top.resolve().is_relative_to(path.resolve()))


def _walk(folder: Path, top: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if not is_litter(path.name):
            yield path
            if os.path.isdir(path) and path.name not in TOOLS and not _is_stray_link(path, top):
                yield from _walk(path, top)


def _are_alike(files: list[Path]) -> bool:
    """One user's downloads, or names that differ only in numbers."""
    kinds = {_owner(path) or re.sub(r"\d+", "", str(path.with_suffix(""))) for path in files}
    return len(kinds) <= 1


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


def find_submissions(
    folder: Path, ours: Collection[Path]
) -> tuple[dict[str, list[Path]], list[str]]:
    """Each team's files, oldest first by name, and the files that were passed over.

    Copying changes file times, so they are not used. `ours` are the organizer's files among them.
    """
    teams: dict[str, list[Path]] = defaultdict(list)
    others = []
    for path in sorted(_walk(folder, folder), key=_natural):
        parts = path.relative_to(folder).parts
        if Path(os.path.realpath(path)) in ours:
            continue
        if path.name in TOOLS or not os.path.exists(path) or _is_stray_link(path, folder):
            others.append("/".join(parts))
        elif path.is_dir():
            teams.setdefault(parts[0], [])
        elif (len(parts) > 1 and is_sheet_name(path)) or _PLATFORM_OUTPUT.search(path.name):
            continue
        elif is_submission_name(path) and path.name not in _KIT_FILES:
            teams[parts[0] if len(parts) > 1 else _owner(path) or path.stem].append(path)
        else:
            others.append("/".join(parts))
    if not any(teams.values()) and not any(path.name == RECORD for path in ours):
        raise FairverifyError(
            f"{folder}: no submissions. Give each team a TEAM.zip, or a folder of zips."
        )
    (name, files), *rest = teams.items()
    if not rest and not _are_alike(files) and (folder / name).is_dir():
        if all(map(_owner, files)):  # a platform's download, unzipped
            return find_submissions(folder / name, ours)
        raise FairverifyError(
            f"{folder} holds only {name}/, which would be one team. If the teams are inside it, "
            "rank that folder."
        )
    return teams, others


def _read(path: Path, reference: Reference, name: str) -> Predictions:
    """No team's file may end the ranking, even by a fault that we did not foresee."""
    vectors_only = reference.rules.wants_embeddings
    try:
        return read_predictions(path, reference.template, name, vectors_only=vectors_only)
    except (FairverifyError, MemoryError):
        raise
    except Exception as problem:
        raise SubmissionError(
            f"{name}: reading it failed with {type(problem).__name__}, so it does not count. The "
            "fault may be fairverify's: look at the file before you publish this ranking."
        ) from None


def _last_valid(
    team: str, files: list[Path], folder: Path, measurer: Measurer, admission: Admission
) -> Contender:
    entry = Contender(tidy(team), fact_sheet=has_sheet(folder / team))
    sealed = [path for path in files if path.resolve().parent in admission.sealed]
    entry.is_sealed = sealed == files and (folder / team).resolve() in admission.sealed
    names = {path: path.relative_to(folder).as_posix() for path in files}
    files = [
        path
        for path, name in names.items()
        if admission.admits(entry, name, Receipt.of_file(path.name), is_sealed=path in sealed)
    ]
    if files:  # said only if none of them is valid
        entry.barred.insert(0, "no valid submission")
    for path in reversed(files):
        try:
            predictions = _read(path, measurer.reference, name := names[path])
        except FairverifyError as problem:
            entry.note("submission-refused", str(problem).replace("\n-", ""))
            continue
        measurer.fill(entry, path, predictions)
        entry.submission = name
        if not _is_series(files):
            entry.note(
                "last-unclear",
                f"Its {len(files)} files are not a numbered series. {name} was taken as the last.",
            )
        newest = max(files[: files.index(path) + 1], key=os.path.getmtime)
        if not _owner(path) and newest.stat().st_mtime > path.stat().st_mtime + 60:
            entry.note(
                "last-not-newest",
                f"{name} is last by name, but {newest.name} is the newer file. Number the files "
                "in the order they were sent.",
            )
        break
    return entry


def score_folder(
    folder: Path, measurer: Measurer, admission: Admission, ours: Collection[Path]
) -> tuple[list[Contender], list[Notice]]:
    """The entries, and warnings about the folder."""
    lists = [path for path in sorted(folder.iterdir()) if is_submission_list(path)]
    warnings: list[Notice] = []
    if lists and admission.receipts is None:
        if len(lists) > 1:
            raise FairverifyError(
                f"{lists[0].name} and {lists[1].name} both list submissions. Name the right one "
                "with --submissions."
            )
        admission.receipts = read_receipts(lists[0])
        text = f"{lists[0].name} was taken for the platform's list of submissions."
        warnings.append(Notice("submission-list-taken", text))
    teams, others = find_submissions(folder, {*ours, *map(Path.resolve, lists)})
    admission.survey([Receipt.of_file(path.name) for files in teams.values() for path in files])
    entries = [
        _last_valid(team, files, folder, measurer, admission)
        for team, files in progress(teams.items(), "Scoring")
    ]
    by_place: dict[str, list[str]] = defaultdict(list)
    for name in others:
        by_place[name.partition("/")[0] if "/" in name else ""].append(quote(name, 200))
    for names in by_place.values():
        text = (
            f"Passed over {', '.join(names)}. A submission is a .zip, .csv or .npz that is not "
            "named as one of the starting kit's files."
        )
        warnings.append(Notice("entries-passed-over", text))
    if any(name.endswith(f"/{RECORD}") for name in others):
        text = "A record counts only if --verifications names it, since a team could forge one."
        warnings.append(Notice("record-not-named", text))
    return entries, warnings


def unzipped(source: Path, scratch: Path) -> Path:
    """The folder in `scratch` that holds the zip's files."""
    unpack(source, scratch)
    inner = [path for path in scratch.iterdir() if not is_litter(path.name)]
    return inner[0] if len(inner) == 1 and inner[0].is_dir() else scratch
