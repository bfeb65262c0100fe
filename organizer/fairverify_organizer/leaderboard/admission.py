"""Which submissions may count: those of this phase, on time, not cancelled and not ruled out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time
from pathlib import Path

from fairverify import FairverifyError
from fairverify.errors import Notice, count, few_quoted, first_few, quote
from fairverify.io.documents import unknown_key
from fairverify.io.headers import header_key
from fairverify.io.journal import settle
from fairverify.io.local.yaml_files import read_yaml
from fairverify.io.paths import Kit
from fairverify.io.tables import open_table
from fairverify.io.text import loose_spelling

from .receipts import Receipt, out_of_order, parse_time, read_receipts, show_time
from .results import Admitted, Contender, Omission, Ruling

_KINDS = {"exclude": "exclude", "accept": "accept", "acceptlate": "accept"}
_COLUMNS = ("team", "decision", "reason")


def read_decisions(path: Path) -> list[Ruling]:
    reader = open_table(path, _COLUMNS)
    if next(reader.rows(), None) is None:
        return []
    table = reader.read(None)
    # Without that column a ruling covers the whole team, so it must not be lost to a misspelling.
    extra = [name for name in table.fields if name not in _COLUMNS and table[name].words != [""]]
    others = [name for name in extra if header_key(name).startswith("sub")]
    unclear = [name for name in extra if not header_key(name).startswith("unnamed")]
    if unclear and not others:
        raise FairverifyError(
            f"{path}: the column {quote(unclear[0])} is unknown. If it names a submission, call it "
            "submission; if not, remove it."
        )
    rulings = []
    for row, line in enumerate(table.lines):
        team, kind, reason = (table.text(name, row) for name in _COLUMNS)
        where = f"{path}, line {line}"
        if header_key(kind) not in _KINDS:
            raise FairverifyError(
                f"{where}: the decision is {quote(kind)}. Write exclude or accept."
            )
        if not (team and reason):
            raise FairverifyError(f"{where}: give the team, and the reason, which is published.")
        submission = table.text(others[0], row) if others else ""
        rulings.append(Ruling(team, _KINDS[header_key(kind)], submission or None, reason, where))
    return rulings


@dataclass(frozen=True)
class KitPhase:
    name: str = ""
    end: datetime | None = None
    is_last: bool = False

    @classmethod
    def of(cls, reference: Path, name: str | None) -> "KitPhase":
        """The phase of the kit's manifest that this reference is for; or a blank one."""
        settle(kit := Kit.around(reference))  # before any of its files is read
        if not (kit and kit.manifest.is_file()):
            return cls()
        data, start = read_yaml(kit.manifest), loose_spelling(name or "")
        try:
            tasks, every = data["tasks"], data["phases"]
            folders = {t["index"]: (kit.root / t["reference_data"]).resolve() for t in tasks}
            phases = [p for p in every if reference.resolve() in map(folders.get, p["tasks"])]
            if not phases:
                return cls()
            named = [p for p in every if name and loose_spelling(str(p["name"])).startswith(start)]
            phases = [phase for phase in phases if phase in (named or phases)]
            if len(phases) != 1:
                raise FairverifyError(
                    f"In {kit.manifest}, {reference} is for {len(phases)} phases"
                    f"{f' named {quote(name)}' if named else ''}. Name one of its phases with "
                    "--phase."
                )
            end = phases[0].get("end")
            moment = parse_time(str(end), kit.manifest, day_ends=True) if end else None
            return cls(str(phases[0]["name"]), moment, phases[0] is every[-1])
        except (KeyError, TypeError):
            raise FairverifyError(
                f"{kit.manifest}: its tasks and phases cannot be read, so the deadline is not "
                "known. `fairverify bundle` shows what is wrong."
            ) from None


class Admission:
    def __init__(
        self,
        reference: Path | None,
        decisions: Path | None,
        phase: str | None = None,  # a name, its first letters, or an id
        deadline: str | None = None,
        last_id: int | None = None,
        submissions: Path | None = None,
    ) -> None:
        self._kit_phase = KitPhase.of(reference, phase) if reference else KitPhase()
        self.phase, self.deadline = phase, self._kit_phase.end
        kit_name = loose_spelling(self._kit_phase.name)
        self.is_phase_found = kit_name.startswith(loose_spelling(phase or ""))
        if deadline is not None:
            is_none = deadline.lower() == "none"
            self.deadline = None if is_none else parse_time(deadline, "--deadline", day_ends=True)
        rulings = read_decisions(decisions) if decisions else []
        end = self.deadline.isoformat() if self.deadline else None
        self.admitted = Admitted(end, last_id, [], rulings)
        self.receipts = read_receipts(submissions) if submissions else None  # the platform's list
        self.sealed: set[Path] = set()  # the folders of the organizers' own runs
        self._phase_name = self._phase_id = ""  # as the platform has them; one at most is known
        self._seen: list[Receipt] = []
        self._disorder: dict[int | None, Notice] = {}
        self._met, self._applied = set[Ruling](), set[Ruling]()
        self._undated: list[str] = []
        self._warnings: list[Notice] = []

    def _completed(self, receipt: Receipt) -> Receipt:
        listed = (self.receipts or {}).get(receipt.number or 0)
        return replace(listed, phase_id=receipt.phase_id) if listed else receipt

    def survey(self, receipts: list[Receipt]) -> None:
        """Look at all the submissions together, before any is judged."""
        self._seen = list(map(self._completed, receipts))
        everything = [*(self.receipts or {}).values(), *self._seen]
        self._disorder = out_of_order({r.number: r for r in everything}.values())
        ids = sorted({r.phase_id for r in self._seen if r.phase_id}, key=int)
        names = sorted({r.phase for r in everything if r.phase})
        if self.phase and self.phase.isdecimal() and ids:
            self._phase_id = self.phase
        elif names:
            self._choose_name(names)
        elif len(ids) > 1:
            several = f"The downloads are of the phases {', '.join(ids)}"
            if not self._kit_phase.is_last:
                raise FairverifyError(
                    f"{several}. Give this one's number as --phase, or add --submissions."
                )
            self._phase_id = ids[-1]  # Codabench makes phases in order
            text = (
                f"{several}, and {ids[-1]} was taken for {quote(self._kit_phase.name)}. To be "
                "sure, add --submissions or --phase NUMBER."
            )
            self._warnings.append(Notice("phase-guessed", text))

    def _choose_name(self, names: list[str]) -> None:
        wanted = loose_spelling(self.phase or self._kit_phase.name)
        fitting = [name for name in names if loose_spelling(name).startswith(wanted)]
        fitting = [name for name in fitting if loose_spelling(name) == wanted] or fitting
        if len(fitting) != 1:
            raise FairverifyError(
                f"The list of submissions has the phases {few_quoted(names)}"
                f"{f', and not {quote(wanted)}' if wanted and not fitting else ''}. Name the one "
                "to rank with --phase."
            )
        self._phase_name = fitting[0]

    def _is_elsewhere(self, receipt: Receipt) -> bool:
        both = (receipt.phase, self._phase_name), (receipt.phase_id, self._phase_id)
        return any(sent_to and wanted and sent_to != wanted for sent_to, wanted in both)

    def _lateness(self, receipt: Receipt) -> str | None:
        """Why it is late; blank if it is not; None if there is no telling."""
        deadline, last_id = self.deadline, self.admitted.last_id
        if last_id is not None and receipt.number is not None:
            if receipt.number > last_id:
                return f"its id {receipt.number} is after the last one, {last_id}"
            if not (deadline and receipt.day):
                return ""
        if not deadline:
            return "" if last_id is None else None
        late = f"it is dated {receipt.dated}, after the deadline of {show_time(deadline)}"
        if receipt.time:  # a deadline of 23:59:59 includes that whole second
            return late if receipt.time.replace(microsecond=0) > deadline else ""
        if receipt.day is None:
            return None
        if receipt.day == deadline.date() and deadline.time() < time(23, 59, 59):
            return None if last_id is None else ""
        return late if receipt.day > deadline.date() else ""

    def admits(
        self, entry: Contender, name: str, receipt: Receipt, is_sealed: bool = False
    ) -> bool:
        """A sealed run was never sent to a platform, and so has no time."""
        receipt = self._completed(receipt)
        rulings = [r for r in self.admitted.decisions if r.covers(entry.team, name, receipt.number)]
        self._met.update(rulings)
        lateness = "" if is_sealed else self._lateness(receipt)
        if exclusions := [ruling for ruling in rulings if ruling.decision == "exclude"]:
            self._applied.update(exclusions)
            kind, why = "excluded", exclusions[0].reason
        elif self._is_elsewhere(receipt):
            kind, why = "other phase", f"it was sent to phase {receipt.phase or receipt.phase_id}"
        elif receipt.status == "cancelled":
            kind, why = "cancelled", "the platform lists it as cancelled"
        elif lateness and not rulings:  # any that are left accept it
            kind, why = "late", lateness
        else:
            if lateness:
                self._applied.update(rulings)
            elif lateness is None:
                owner = f" (team {quote(entry.team)})" if name.startswith("line ") else ""
                self._undated.append(quote(name, 100) + owner)
            if receipt.number in self._disorder:
                entry.notes.append(self._disorder.pop(receipt.number))
            if receipt.status == "failed":
                text = f"{name} failed on the platform. If it is valid, it counts here."
                entry.note("failed-on-platform", text)
            return True
        self.admitted.left_out.append(Omission(entry.team, name, receipt.number, kind, why))
        entry.barred.append(f"{kind}: {why}")
        return False

    def _gaps(self) -> Iterator[Notice]:
        """Between the platform's list and the submissions that were given."""
        if self.receipts is None:
            if any(receipt.phase_id for receipt in self._seen):
                yield Notice(
                    "no-submission-list",
                    "The downloads' names do not show the hour, or which were cancelled. Put "
                    "Codabench's list of submissions among them, or give it to `rank` as "
                    "--submissions.",
                )
            return
        given = {receipt.number for receipt in self._seen}
        if unlisted := sorted(number for number in given if number and number not in self.receipts):
            yield Notice(
                "submissions-unlisted",
                f"The list of submissions lacks {first_few(unlisted, len(unlisted))}, so there is "
                "no telling whether those were cancelled. Export it again, for all phases.",
            )
        absent = [
            f"{number} ({quote(receipt.owner)})"
            for number, receipt in self.receipts.items()
            if number not in given
            and receipt.status not in ("failed", "cancelled")
            and not (self._is_elsewhere(receipt) or self._lateness(receipt))
        ]
        if absent:
            yield Notice(
                "submissions-absent",
                f"The list has {count(len(absent), 'submission')} that could count, but "
                f"{'is' if len(absent) == 1 else 'are'} not among the entries given: "
                f"{first_few(absent, len(absent))}.",
            )

    def close(self, teams: list[str]) -> list[Notice]:
        """What could not be told. A ruling that misses its team is an error."""
        if not (self.is_phase_found or self._phase_id or self._phase_name):
            raise FairverifyError(f"No input has a phase {quote(self.phase)}. Leave out --phase.")
        warnings = [*self._warnings, *self._disorder.values(), *self._gaps()]
        for ruling in self.admitted.decisions:
            if ruling.team not in teams:
                problem = unknown_key(ruling.team, teams).replace("unknown key", "no team is named")
                raise FairverifyError(f"{ruling.where}: {problem}")
            if ruling.submission and ruling not in self._met:
                raise FairverifyError(
                    f"{ruling.where}: {quote(ruling.team)} has no submission "
                    f"{quote(ruling.submission)}. Give its id, or its file's name."
                )
            if ruling not in self._applied:
                warnings.append(Notice("ruling-unused", f"{ruling.where} changed nothing."))
        if self._undated:
            text = (
                f"There is no telling whether {first_few(self._undated, len(self._undated))} came "
                "in time. Such a submission counts: check it yourself. The platform's downloads, "
                "under their own names, and its list of them would show the times."
            )
            warnings.append(Notice("time-unknown", text))
        return warnings
