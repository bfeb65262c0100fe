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
from fairverify.io.baseline import Baseline
from fairverify.io.paths import Kit, earlier_states
from fairverify.io.signature import comparable
from fairverify.io.text import loose_spelling, tidy
from fairverify.io.zips import is_litter, unpack

from ..verification.records import RERUNS, SUMMARY, Record, deciding, read_records
from .admission import Admission
from .boards import exported_phase, read_board
from .copies import near_copies
from .fact_sheets import credit_sheets
from .folders import score_folder
from .groups import worst_groups
from .measuring import Measurer, take_rerun
from .receipts import is_submission_list, read_receipts
from .results import Ranking
from .rule import Rule
from .standings import FALLBACK_ACCURACY, in_the_running, standings
from .teams import Contender
from .what_if import too_close, winners, with_history, with_pivots

# What browsers, people and Codabench add to a name: "a (1)", "a_v2", "a-final", "a-12_queue".
_VERSION = re.compile(r"( ?\(\d+\)|(?<!team)[ _-](v?\d+|final)|-\d+_.*)$")


def unzipped(source: Path, scratch: Path) -> Path:
    """The folder in `scratch` that holds the zip's files."""
    unpack(source, scratch)
    inner = [path for path in scratch.iterdir() if not is_litter(path.name)]
    return inner[0] if len(inner) == 1 and inner[0].is_dir() else scratch


def read_entries(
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
        top = unzipped(source, Path(scratch))
        files = sorted(path.name for path in Path(scratch).iterdir())
        try:
            if all(name.endswith(").csv") for name in files):  # Codabench's results.zip
                top = Path(scratch, exported_phase(files, admission.phase, source))
            entries, warnings = read_entries(top, measurer, admission, own)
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
    names = defaultdict(list)
    for entry in entries:
        names[_VERSION.sub("", loose_spelling(entry.team))].append(quote(entry.team))
    return warnings + [
        f"{first_few(same, len(same))} count as different teams. If they are one, give "
        "them one name."
        for same in names.values()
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
            warnings += record.doubts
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


def load_states(reference: Path | None, baseline: Baseline | None) -> list[Reference]:
    """The reference before each amendment, and today."""
    folders = [*earlier_states(reference), reference] if reference else []
    states = map(Reference.load_with_groups, folders)
    return [replace(state, baseline=baseline or state.baseline) for state in states]


def conclude(
    entries: list[Contender],
    records: dict[str, Record],
    measurer: Measurer | None,
    baseline: Baseline | None,
    rule: Rule,
    admission: Admission,
    seed: int,
) -> Ranking:
    """The ranking of entries that have been measured."""
    current, groups = (measurer.reference, measurer.groups) if measurer else (None, None)
    warnings = near_copies(entries) + (groups.warnings if groups else [])
    rows = standings(entries, baseline, records, rule, seed)
    rows = rows if rule.is_shortlist else with_pivots(rows, rule)
    running = {entry.team for entry in in_the_running(entries, records, rule)}
    running -= {row.team for row in rows if row.worse_for_every_group_than and not row.position}
    is_scored_here = any(entry.fingerprint for entry in entries)
    earlier = measurer.earlier if measurer and is_scored_here else []
    rows = with_history(rows, entries, running, earlier, rule)
    warnings += current.unknowns if current else []
    ranked = {row.team for row in rows if row.position}
    has_people = current and is_scored_here and not current.unknowns
    return Ranking(
        rule=rule.name,
        fmr=rule.fmr,
        shortlist=rule.is_shortlist,
        bars_levelling=rule.bars_levelling,
        groups_left_out=groups.left_out if groups else [],
        sealed=all(entry.is_sealed for entry in entries),
        ties=rule.ties,
        baseline=baseline.scores if baseline else None,
        signature=current.signature if current else baseline.signature if baseline else None,
        people=int(current.people.present.sum()) if current and has_people else None,
        teams=rows,
        winners=winners(rows),
        too_close=too_close(rows) if has_people and not rule.is_shortlist else [],
        admitted=admission.summary(),
        groups=worst_groups([e for e in entries if e.team in ranked], current) if current else [],
        warnings=_doubts(entries, baseline) + warnings,
    )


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
    states = load_states(reference, baseline)
    current = states[-1] if states else None
    baseline = current.baseline if current else baseline
    is_stale = _is_stale(baseline, states)  # first, since it refuses another reference's
    records = read_records(verifications)
    own = {
        path.resolve()
        for record in records
        for name in (record.path.name, SUMMARY, *RERUNS, "*.log")
        for path in record.path.parent.glob(name)
    }
    admission.sealed = {record.path.resolve().parent for record in records if record.is_sealed}
    rule = Rule.choose(rule_name, fmr, ties, current)
    measurer = Measurer(states, rule, seed) if states else None
    entries, warnings = read_entries(source, measurer, admission, own)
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
    if reference and Kit.around(reference) and rule.name != states[-1].rules.rule:
        warnings.append(
            "This kit's terms state the 2020 rule, so this is not the order that its participants "
            "were promised."
        )
    signature = current.signature if current else baseline.signature if baseline else None
    matched, doubts = _matched(entries, records, signature)
    for entry in entries:
        if entry.team in matched:
            take_rerun(entry, matched[entry.team], measurer, rule)
    ranking = conclude(entries, matched, measurer, baseline, rule, admission, seed)
    return replace(ranking, baseline_stale=is_stale, warnings=ranking.warnings + warnings + doubts)
