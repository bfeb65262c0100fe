"""From a source of entries to the final ranking."""

import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairverify import FairverifyError, Reference
from fairverify.errors import first_few, quote
from fairverify.inputs.baseline import Baseline
from fairverify.inputs.rules import WORST_GROUP
from fairverify.inputs.signature import comparable
from fairverify.kit.paths import Kit, earlier_states
from fairverify.kit.text import loose_spelling, tidy
from fairverify.kit.zips import is_litter, unpack
from fairverify.metric.worst_group import EveryGroup

from ..verification.records import SUMMARY, Record, deciding, read_records
from .admission import Admission
from .boards import exported_phase, read_board
from .copies import near_copies
from .fact_sheets import credit_sheets
from .folders import score_folder
from .groups import with_levelling, worst_groups
from .measuring import Measurer
from .receipts import is_submission_list, read_receipts
from .results import Ranking, Standing
from .rule import Rule
from .standings import FALLBACK_ACCURACY, standings
from .teams import Contender
from .what_if import failure_warnings, winners, with_history, with_pivots, with_reruns

# What browsers, people and Codabench add to a name: "a (1)", "a_v2", "a-final", "a-12_queue".
_VERSION = re.compile(r"( ?\(\d+\)|(?<!team)[ _-](v?\d+|final)|-\d+_.*)$")


def _entries(
    source: Path, measurer: Measurer | None, admission: Admission, own: set[Path]
) -> tuple[list[Contender], list[str]]:
    if source.is_dir():
        if not measurer:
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
            source, measurer, admission, own | {path.resolve() for path in lists}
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
            entries, warnings = _entries(top, measurer, admission, own)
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
    elif baseline.scores.accuracy < 0.55:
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
            if record.is_about(entry.team, entry.scores, entry.fingerprints, entry.sha256)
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


def _rule_warnings(
    groups: EveryGroup | None, folder: Path | None, reference: Reference | None
) -> list[str]:
    if not (groups and folder and reference):
        return []
    warnings = groups.warnings
    if Kit.around(folder) and reference.rules.rule != WORST_GROUP:
        warnings.append(
            "This kit's terms state the 2020 rule, so this is not the order that its participants "
            "were promised."
        )
    return warnings


def _sheet_warnings(rows: list[Standing]) -> list[str]:
    teams = [r.team for r in rows if not r.position and "no fact sheet" in r.reasons]
    text = f"Not ranked, for want of a fact sheet: {', '.join(teams)}. Others have sent theirs."
    return [text] if teams else []


def rank(
    source: Path,
    *,
    reference: Path | None,
    baseline: Baseline | None,
    ties: str,
    rule_name: str | None,
    fmr: float | None,
    admission: Admission,
    verifications: Sequence[Path],
    fact_sheets: Path | None,
    seed: int,
) -> Ranking:
    folders = [*earlier_states(reference), reference] if reference else []
    states = list(map(Reference.load_with_groups, folders))
    if baseline:
        states = [replace(state, baseline=baseline) for state in states]
    current = states[-1] if states else None
    baseline = current.baseline if current else baseline
    is_stale = _is_stale(baseline, states)
    signature = baseline.signature if baseline else None
    signature = current.signature if current else signature
    records = read_records(verifications)
    own = {
        path.resolve()
        for record in records
        for path in (record.path, record.path.with_name(SUMMARY), *record.path.parent.glob("*.log"))
    }
    admission.sealed = {record.path.resolve().parent for record in records if record.is_sealed}
    rule = Rule.choose(rule_name, fmr, ties, current)
    measurer = Measurer(states, rule, seed) if states else None
    entries, warnings = _entries(source, measurer, admission, own)
    warnings += admission.close([entry.team for entry in entries])
    warnings += credit_sheets(entries, fact_sheets) if fact_sheets else []
    if is_stale:
        warnings.append(
            "The baseline's scores are stale: they are from before an amendment, so who is ranked "
            "and who can win may be wrong. Score its submission again with `fairverify score "
            "--json`."
        )
    is_scored_here = not any(entry.scores and not entry.fingerprint for entry in entries)
    if rule.fmr and not is_scored_here:
        raise FairverifyError(
            f"{source} has the three scores only, and the worst-group rule needs each pair's. Rank "
            "the downloaded submissions, with --reference."
        )
    if current and not is_scored_here:
        warnings.append(
            "These scores were not computed here, so nothing shows that they belong to this "
            f"reference's phase{', or follow its amendments' if states[:-1] else ''}."
        )
    matched, doubts = _matched(entries, records, signature)
    groups = measurer.groups if measurer else None
    warnings += _rule_warnings(groups, reference, current) + near_copies(entries)
    why_no_ranges = current.unknowns if current else []
    rows = standings(entries, baseline, matched, rule, seed)
    rows, levelling = with_levelling(rows, entries)
    rows, pivots = with_pivots(rows, rule)
    rows, reruns = with_reruns(rows, matched, baseline, rule)
    rows = with_history(rows, entries, states[:-1] if is_scored_here else [], rule)
    warnings += why_no_ranges + _sheet_warnings(rows) + levelling + pivots + reruns
    warnings += failure_warnings(rows, rule)
    ranked = {row.team: row.worst_fnmr for row in rows if row.position}
    two_best = list(ranked.values())[:2]
    return Ranking(
        rule=rule.name,
        fmr=rule.fmr,
        groups_left_out=groups.left_out if groups else [],
        sealed=all(entry.is_sealed for entry in entries),
        ties=ties,
        baseline=baseline.scores if baseline else None,
        baseline_stale=is_stale,
        signature=signature,
        teams=rows,
        winners=winners(rows),
        admitted=admission.summary(),
        groups=worst_groups([e for e in entries if e.team in ranked], current) if current else [],
        warnings=_doubts(entries, baseline) + warnings + doubts,
        is_tied_at_the_top=bool(rule.fmr) and len(two_best) == 2 and two_best[0] == two_best[1],
        why_no_ranges=why_no_ranges,
    )
