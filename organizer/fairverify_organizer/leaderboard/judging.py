"""From a source of entries to the ranking."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairverify import FairverifyError, Reference
from fairverify.errors import Notice, few_quoted
from fairverify.io.baseline import Baseline
from fairverify.io.paths import Kit
from fairverify.io.signature import comparable
from fairverify.io.text import loose_spelling, tidy
from fairverify.io.zips import is_zip
from fairverify.metrics.shapes import SCORES

from ..building.leaks import earlier_states
from ..verification.records import RERUNS, SUMMARY, Record, read_records
from .admission import Admission
from .boards import exported_phase, read_board
from .folders import credit_sheets, score_folder, unzipped
from .measuring import Measurer, take_rerun
from .observations import near_copies, too_close, with_history, with_pivots, worst_groups
from .ranking import Ranking
from .results import Contender
from .standings import FALLBACK_ACCURACY, Rule, in_the_running, rank_entries, winners

# What browsers, people and Codabench add to a name: "a (1)", "a_v2", "a-final", "a-12_queue".
_VERSION = re.compile(r"( ?\(\d+\)|(?<!team)[ _-](v?\d+|final)|-\d+_.*)$")
_TEN_DECIMALS = 0.6e-10


def load_states(folder: Path, today: Reference) -> list[Reference]:
    """The reference before each amendment, and today."""
    return [*map(Reference.load_with_groups, earlier_states(folder)), today]


class Jury:
    """What entries are judged by. With no `states` of a reference, it can rank only a table."""

    def __init__(
        self,
        states: list[Reference],
        baseline: Baseline | None,
        rule: Rule,
        seed: int,
        records: Sequence[Record] = (),
    ) -> None:
        states = [replace(state, baseline=baseline) for state in states] if baseline else states
        self.rule, self.seed, self.reference = rule, seed, states[-1] if states else None
        self.baseline = bar = self.reference.baseline if self.reference else baseline
        self.signature = states[-1].signature if states else bar.signature if bar else None
        self.is_stale = bool(bar and not comparable(bar.signature, self.signature))
        if bar and self.is_stale and not any(bar.fits(state.signature) for state in states):
            raise FairverifyError(
                "The baseline was scored on another reference. Score it on this one with "
                "`fairverify score --json`."
            )
        self.measurer = Measurer(states, rule, seed, records) if states else None

    def _caveats(self, entries: list[Contender]) -> Iterator[Notice]:
        for entry in entries:
            yield from (note.about(entry.team) for note in entry.notes)
        if not self.baseline:
            yield Notice(
                "no-baseline",
                f"There is no baseline, so entries need an accuracy above {FALLBACK_ACCURACY}, and "
                "none can win a prize. Add --baseline.",
            )
        elif self.baseline.scores.accuracy < 0.55:
            text = "The baseline is so near chance that random scores could be ranked."
            yield Notice("baseline-near-chance", text)
        names = defaultdict(list)
        for entry in entries:
            names[_VERSION.sub("", loose_spelling(entry.team))].append(entry.team)
        for alike in (few_quoted(teams) for teams in names.values() if len(teams) > 1):
            text = f"{alike} count as different teams. If they are one, give them one name."
            yield Notice("team-names-alike", text)

    def conclude(
        self, entries: list[Contender], admission: Admission, warnings: list[Notice]
    ) -> Ranking:
        rule, reference, measurer = self.rule, self.reference, self.measurer
        copies, groups = near_copies(entries), measurer.groups if measurer else None
        rows = rank_entries(entries, self.baseline, rule, self.seed)
        rows = rows if rule.shortlist else with_pivots(rows, rule)
        people, unknowns = None, reference.unknowns if reference else []
        if measurer and any(entry.fingerprint for entry in entries):  # not a table's
            running = {entry.team for entry in in_the_running(entries, rule)}
            running -= {r.team for r in rows if r.worse_for_every_group_than and not r.position}
            rows = with_history(rows, entries, running, measurer.earlier, rule)
            people = None if unknowns else int(measurer.reference.people.present.sum())
        placed = {row.team for row in rows if row.position}
        ranked = [entry for entry in entries if entry.team in placed]
        caveats = [*self._caveats(entries), *copies, *(groups.warnings if groups else ())]
        return Ranking(
            rule=rule.name,
            terms=rule,
            groups_left_out=groups.left_out if groups else [],
            sealed=all(entry.is_sealed for entry in entries),
            baseline=self.baseline.scores if self.baseline else None,
            baseline_stale=self.is_stale,
            signature=self.signature,
            people=people,
            teams=rows,
            winners=winners(rows),
            too_close=too_close(rows) if people and not rule.shortlist else [],
            admitted=admission.admitted,
            groups=worst_groups(ranked, reference) if reference else [],
            warnings=[*caveats, *unknowns, *warnings],
        )


def _read_entries(
    source: Path, measurer: Measurer | None, admission: Admission, ours: set[Path]
) -> tuple[list[Contender], list[Notice]]:
    if source.is_dir():
        if not measurer:
            raise FairverifyError("Scoring submissions needs the labels. Add --reference.")
        return score_folder(source, measurer, admission, ours)
    if not is_zip(source):
        return read_board(source, admission, source), []
    with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
        folder = unzipped(source, Path(scratch))
        files = sorted(path.name for path in Path(scratch).iterdir())
        if all(name.endswith(").csv") for name in files):  # Codabench's results.zip
            name = exported_phase(files, admission, source)
            return read_board(Path(scratch, name), admission, source / name), []
        try:
            return _read_entries(folder, measurer, admission, ours)
        except FairverifyError as problem:
            raise type(problem)(str(problem).replace(scratch, str(source))) from None


def _is_about(record: Record, entry: Contender, signature: str | None) -> bool:
    claimed, scores = record.submission, entry.scores
    if record.team not in (None, entry.team):
        return False
    if not (claimed and scores):
        return not (claimed or scores) and entry.team in (record.team, record.path.parent.name)
    if not entry.hashes:  # a row of a table can match only by its scores
        gaps = (abs(claimed.scores[key] - scores[key]) for key in SCORES)
        return all(gap < _TEN_DECIMALS for gap in gaps) and comparable(record.signature, signature)
    return any(
        comparable(record.signature, state) and hashes & {claimed.sha256, claimed.fingerprint}
        for state, hashes in entry.hashes.items()
    )


def _apply_records(records: list[Record], entries: list[Contender], jury: Jury) -> list[Notice]:
    """Give each entry the last record that is about it alone. Returns warnings."""
    latest, warnings, teams = dict[str, Record](), list[Notice](), {entry.team for entry in entries}
    for record in records:
        fitting = [entry.team for entry in entries if _is_about(record, entry, jury.signature)]
        folder = tidy(record.path.parent.name)
        if not record.team and folder in teams:  # a copycat must not gain or spoil another's record
            fitting = [team for team in fitting if team == folder]
        if len(fitting) == 1:
            # An earlier probe stands until there is a newer one.
            record.probe = record.probe or latest.get(fitting[0], record).probe
            latest[fitting[0]] = record
            warnings += record.caveats
        elif fitting:
            text = (
                f"{record.path} fits {' and '.join(fitting)}, so it counts for neither. Name its "
                "folder after its team, or verify with --team."
            )
            warnings.append(Notice("record-ambiguous", text))
        else:
            text = f"{record.path} is about no entry that counts, and was ignored."
            warnings.append(Notice("record-unmatched", text))
    for entry in entries:
        if entry.team in latest:
            take_rerun(entry, latest[entry.team], jury.measurer, jury.rule)
            entry.take_record(latest[entry.team])
    return warnings


def rank(
    source: Path,
    *,
    reference: Path | None,
    baseline: Path | None,
    ties: str,
    rule_name: str | None,
    fmr: float | None,
    verifications: Sequence[Path],
    fact_sheets: Path | None,
    seed: int,
    **admitting: Any,
) -> Ranking:
    """`admitting` are the other arguments of `Admission`."""
    admission = Admission(reference, **admitting)
    states = load_states(reference, Reference.load_with_groups(reference)) if reference else []
    rule = Rule.choose(rule_name, fmr, ties, states[-1] if states else None)
    records = read_records(verifications)
    jury = Jury(states, Baseline.load(baseline) if baseline else None, rule, seed, records)
    ours = {
        path.resolve()
        for record in records
        for name in (record.path.name, SUMMARY, *RERUNS, "*.log")
        for path in record.path.parent.glob(name)
    }
    admission.sealed = {record.path.resolve().parent for record in records if record.is_sealed}
    entries, warnings = _read_entries(source, jury.measurer, admission, ours)
    warnings += admission.close([entry.team for entry in entries])
    warnings += credit_sheets(entries, fact_sheets) if fact_sheets else []
    if jury.is_stale:
        text = (
            "The baseline's scores are stale: they are from before an amendment, so who is ranked "
            "and who can win may be wrong. Score its submission again with `fairverify score "
            "--json`."
        )
        warnings.append(Notice("stale-baseline", text))
    is_table = any(entry.scores and not entry.fingerprint for entry in entries)
    if is_table and rule.fmr:
        raise FairverifyError(
            f"{source} has the three scores only, and the worst-group rule needs each pair's. Rank "
            "the downloaded submissions, with --reference."
        )
    if is_table and reference:
        text = (
            "These scores were not computed here, so nothing shows that they belong to this "
            f"reference's phase{', or follow its amendments' if states[:-1] else ''}."
        )
        warnings.append(Notice("scores-not-computed", text))
    if reference and Kit.around(reference) and rule.name != states[-1].rules.rule:
        text = (
            "This kit's terms state the 2020 rule, so this is not the order that its participants "
            "were promised."
        )
        warnings.append(Notice("rule-not-promised", text))
    warnings += _apply_records(records, entries, jury)
    return jury.conclude(entries, admission, warnings)
