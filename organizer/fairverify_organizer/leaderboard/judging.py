"""From a source of entries to the final ranking."""

import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairverify import FairverifyError, Reference
from fairverify.errors import first_few, quote
from fairverify.inputs.baseline import Baseline
from fairverify.inputs.signature import comparable
from fairverify.kit.paths import earlier_states
from fairverify.kit.text import loose_spelling, tidy
from fairverify.kit.zips import is_litter, unpack

from ..verification.records import SUMMARY, Record, deciding, read_records
from .admission import Admission
from .boards import exported_phase, read_board
from .fact_sheets import credit_sheets
from .folders import score_folder
from .groups import worst_groups
from .receipts import is_submission_list, read_receipts
from .standings import FALLBACK_ACCURACY, standings
from .teams import Contender
from .what_if import add_history, order_warnings, winners

# What browsers, people and Codabench add to a name: "a (1)", "a_v2", "a-final", "a-12_queue".
_VERSION = re.compile(r"( ?\(\d+\)|(?<!team)[ _-](v?\d+|final)|-\d+_.*)$")


def _entries(
    source: Path, states: list[Reference], admission: Admission, own: set[Path]
) -> tuple[list[Contender], list[str]]:
    if source.is_dir():
        if not states:
            raise FairverifyError("Scoring submissions needs the labels. Add --reference.")
        lists = [path for path in sorted(source.iterdir()) if is_submission_list(path)]
        warnings = []
        if lists and admission.receipts is None:
            if len(lists) > 1:
                raise FairverifyError(
                    f"{lists[0].name} and {lists[1].name} both list submissions. Name the right "
                    "one with --submissions."
                )
            admission.receipts = read_receipts(lists[0])
            warnings.append(f"{lists[0].name} was taken for the platform's list of submissions.")
        entries, doubts = score_folder(
            source, states, admission, own | {path.resolve() for path in lists}
        )
        return entries, warnings + doubts
    if not zipfile.is_zipfile(source):
        return read_board(source, admission.phase, admission), []
    with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
        unpack(source, Path(scratch))
        files = sorted(path.name for path in Path(scratch).iterdir())
        inner = [Path(scratch, name) for name in files if not is_litter(name)]
        top = inner[0] if len(inner) == 1 and inner[0].is_dir() else Path(scratch)
        try:
            if all(name.endswith(").csv") for name in files):  # Codabench's results.zip
                top = Path(scratch, exported_phase(files, admission.phase, source))
            entries, warnings = _entries(top, states, admission, own)
        except FairverifyError as problem:
            raise type(problem)(str(problem).replace(scratch, str(source))) from None
        for entry in entries:
            entry.notes = [note.replace(scratch, str(source)) for note in entry.notes]
        return entries, warnings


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


def _matched(
    entries: list[Contender], records: list[Record], signature: str | None
) -> tuple[dict[str, Record], list[str]]:
    """The record that decides for each team, and warnings."""
    found, warnings, teams = defaultdict(list), [], {entry.team for entry in entries}
    for record in records:
        fitting = [
            entry.team
            for entry in entries
            if record.is_about(entry.team, entry.scores, entry.fingerprints)
            and (entry.fingerprints or not entry.scores or comparable(record.signature, signature))
        ]
        folder = tidy(record.path.parent.name)
        if not record.team and folder in teams:  # a copycat must not gain or spoil another's record
            fitting = [team for team in fitting if team == folder]
        if len(fitting) == 1:
            found[fitting[0]].append(record)
            warnings += [f"{record.path}: {doubt}." for doubt in record.doubts]
        elif fitting:
            warnings.append(
                f"{record.path} fits {' and '.join(fitting)}, so it counts for neither. Name its "
                "folder after its team, or verify with --team."
            )
        else:
            warnings.append(f"{record.path} is about no entry that counts, and was ignored.")
    return {team: deciding(own) for team, own in found.items()}, warnings


def _is_stale(baseline: Baseline | None, states: list[Reference]) -> bool:
    if not (baseline and states) or baseline.fits(states[-1].signature):
        return False
    if not any(baseline.fits(state.signature) for state in states):
        raise FairverifyError(
            "The baseline was scored on another reference. Score it on this one with `fairverify "
            "score --json`."
        )
    return True


def rank(
    source: Path,
    *,
    reference: Path | None,
    baseline: Baseline | None,
    ties: str,
    admission: Admission,
    verifications: Sequence[Path],
    fact_sheets: Path | None,
    seed: int,
) -> dict[str, Any]:
    states = (
        [Reference.load(f) for f in (*earlier_states(reference), reference)] if reference else []
    )
    if baseline:
        states = [replace(state, baseline=baseline) for state in states]
    current = states[-1] if states else None
    baseline = current.baseline if current else baseline
    is_stale = _is_stale(baseline, states)
    signature = current.signature if current else baseline.signature if baseline else None
    records = read_records(verifications)
    own = {
        path.resolve()
        for record in records
        for path in (record.path, record.path.with_name(SUMMARY), *record.path.parent.glob("*.log"))
    }
    entries, warnings = _entries(source, states, admission, own)
    warnings += admission.close([entry.team for entry in entries])
    warnings += credit_sheets(entries, fact_sheets) if fact_sheets else []
    if is_stale:
        warnings.append(
            "The baseline's scores are stale: they are from before an amendment, so who is ranked "
            "and who can win may be wrong. Score its submission again with `fairverify score "
            "--json`."
        )
    is_scored_here = not any(entry.scores and not entry.fingerprint for entry in entries)
    if current and not is_scored_here:
        warnings.append(
            "These scores were not computed here, so nothing shows that they belong to this "
            f"reference's phase{', or follow its amendments' if states[:-1] else ''}."
        )
    matched, doubts = _matched(entries, records, signature)
    rows = standings(entries, baseline, matched, ties, seed)
    warnings += order_warnings(rows, matched, baseline, ties)
    add_history(rows, entries, states[:-1] if is_scored_here else [], ties)
    ranked = {row["team"] for row in rows if row["position"]}
    return {
        "format": 1,
        "ties": ties,
        "baseline": baseline.scores if baseline else None,
        "baseline_stale": is_stale,
        "signature": signature,
        "teams": rows,
        "winners": winners(rows),
        **admission.facts(),
        "groups": worst_groups([e for e in entries if e.team in ranked], current)
        if current
        else [],
        "warnings": _doubts(entries, baseline) + warnings + doubts,
    }
