"""From a source of entries to the final ranking."""

import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairverify import FairverifyError, Reference
from fairverify.errors import first_few, quote
from fairverify.inputs.baseline import Baseline
from fairverify.kit.text import loose_spelling
from fairverify.kit.zips import unpack

from ..verification.records import read_records, verdict_for
from .boards import exported_phase, read_board
from .fact_sheets import credit_sheets
from .folders import score_folder
from .standings import FALLBACK_ACCURACY, standings
from .teams import Contender

# What browsers, people and Codabench add to a name: "a (1)", "a_v2", "a-final", "a-12_queue".
_VERSION = re.compile(r"( ?\(\d+\)|(?<!team)[ _-](v?\d+|final)|-\d+_.*)$")


def _entries(
    source: Path, reference: Reference | None, phase: str | None
) -> tuple[list[Contender], list[str]]:
    if source.is_dir():
        if reference is None:
            raise FairverifyError("Scoring submissions needs the labels. Add --reference.")
        return score_folder(source, reference)
    if not zipfile.is_zipfile(source):
        return read_board(source, phase), []
    with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
        unpack(source, Path(scratch))
        files = sorted(path.name for path in Path(scratch).iterdir())
        if all(name.endswith(").csv") for name in files):  # Codabench's results.zip
            return read_board(Path(scratch, exported_phase(files, phase, source)), None), []
        inner = [path for path in Path(scratch).iterdir() if path.name != "__MACOSX"]
        return _entries(
            inner[0] if len(inner) == 1 and inner[0].is_dir() else Path(scratch), reference, phase
        )


def _doubts(entries: list[Contender], baseline: Baseline | None) -> list[str]:
    warnings = [f"{entry.team}: {note}" for entry in entries for note in entry.notes]
    if baseline is None:
        warnings.append(
            f"There is no baseline, so entries need an accuracy above {FALLBACK_ACCURACY}, and "
            "none can win a prize. Add --baseline."
        )
    elif baseline.scores["accuracy"] < 0.55:
        warnings.append("The baseline is so near chance that random scores could be ranked.")
    names, copies = defaultdict(list), defaultdict(list)
    for entry in entries:
        names[_VERSION.sub("", loose_spelling(entry.team))].append(quote(entry.team))
        copies[entry.fingerprint or id(entry)].append(quote(entry.team))
    warnings += [
        f"{first_few(same, len(same))} count as different teams. If they are one, give "
        "them one name."
        for same in names.values()
        if len(same) > 1
    ]
    return warnings + [
        f"{' and '.join(same)} submitted the same scores."
        for same in copies.values()
        if len(same) > 1
    ]


def rank(
    source: Path,
    *,
    reference: Reference | None,
    baseline: Baseline | None,
    ties: str,
    phase: str | None,
    verifications: Sequence[Path],
    fact_sheets: Path | None,
    seed: int,
) -> dict[str, Any]:
    baseline = baseline or (reference.baseline if reference else None)
    if baseline and reference and not baseline.fits(reference.signature):
        raise FairverifyError(
            "The baseline was scored on another reference. Score it on this one with `fairverify "
            "score --json`."
        )
    signature = reference.signature if reference else baseline.signature if baseline else None
    records = read_records(verifications)
    entries, warnings = _entries(source, reference, phase)
    warnings += credit_sheets(entries, fact_sheets) if fact_sheets else []
    verdicts = {
        e.team: verdict_for(records, e.team, e.scores, e.fingerprint, signature)
        if e.scores
        else None
        for e in entries
    }
    warnings += [
        f"{record.path} is about no entry that counts, and was ignored."
        for record in records
        if not record.used
    ]
    warnings += [
        f"{record.path}: {doubt}." for record in records if record.used for doubt in record.doubts
    ]
    if reference and any(entry.scores and not entry.fingerprint for entry in entries):
        warnings.append(
            "These scores were not computed here, so nothing shows that they belong to this "
            "reference's phase."
        )
    return {
        "format": 1,
        "ties": ties,
        "baseline": baseline.scores if baseline else None,
        "signature": signature,
        "teams": standings(entries, baseline, verdicts, ties, seed),
        "warnings": _doubts(entries, baseline) + warnings,
    }
