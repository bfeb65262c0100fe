"""Which submissions may count: those of this phase, on time, not cancelled and not ruled out."""

from dataclasses import dataclass, field, replace
from datetime import datetime, time
from pathlib import Path

from fairverify import FairverifyError
from fairverify.errors import count, few_quoted, first_few, quote
from fairverify.io.documents import read_yaml, unknown_key
from fairverify.io.paths import Kit
from fairverify.io.text import loose_spelling

from .decisions import Decision
from .receipts import Receipt, dated, out_of_order
from .results import Admitted, LeftOut, Ruling
from .teams import Contender
from .times import parse_time, show_time


@dataclass(frozen=True)
class KitPhase:
    name: str
    end: datetime | None
    is_last: bool

    @classmethod
    def of(cls, reference: Path, name: str | None) -> "KitPhase | None":
        """The phase of the kit's manifest that this reference is for."""
        kit = Kit.around(reference)
        if not (kit and kit.manifest.is_file()):
            return None
        data = read_yaml(kit.manifest)
        try:
            tasks = [
                task["index"]
                for task in data["tasks"]
                if (kit.root / task["reference_data"]).resolve() == reference.resolve()
            ]
            own = [phase for phase in data["phases"] if set(phase["tasks"]) & set(tasks)]
            if not own:
                return None
            start = loose_spelling(name or "")
            named = [
                p
                for p in data["phases"]
                if name and loose_spelling(str(p["name"])).startswith(start)
            ]
            own = [phase for phase in own if phase in (named or own)]
            if len(own) != 1:
                raise FairverifyError(
                    f"In {kit.manifest}, {reference} is for {len(own)} phases"
                    f"{f' named {quote(name)}' if named else ''}. Name one of its phases with "
                    "--phase."
                )
            end = own[-1].get("end")
            moment = parse_time(str(end), kit.manifest, day_ends=True) if end else None
            return cls(str(own[-1]["name"]), moment, own[-1] is data["phases"][-1])
        except (KeyError, TypeError):
            raise FairverifyError(
                f"{kit.manifest}: its tasks and phases cannot be read, so the deadline is not "
                "known. `fairverify bundle` shows what is wrong."
            ) from None


@dataclass
class Admission:
    deadline: datetime | None = None
    last_id: int | None = None
    phase: str | None = None  # as the organizer gave it: a name, its first letters, or an id
    kit_phase: KitPhase | None = None
    decisions: list[Decision] = field(default_factory=list)
    receipts: dict[int, Receipt] | None = None  # the platform's list
    sealed: set[Path] = field(default_factory=set)  # the folders of the organizers' own runs
    left_out: list[LeftOut] = field(default_factory=list)
    _seen: list[Receipt] = field(default_factory=list)
    _undated: list[str] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)
    _phase_name: str = ""
    _phase_id: str = ""
    _disorder: dict[int, str] = field(default_factory=dict)

    def _completed(self, receipt: Receipt) -> Receipt:
        listed = (self.receipts or {}).get(receipt.number or 0)
        return replace(listed, phase_id=receipt.phase_id) if listed else receipt

    def survey(self, receipts: list[Receipt]) -> None:
        """Look at all the submissions together, before any is judged."""
        self._seen = list(map(self._completed, receipts))
        everything = [*(self.receipts or {}).values(), *self._seen]
        self._disorder = out_of_order(list({r.number: r for r in everything}.values()))
        ids = sorted({r.phase_id for r in self._seen if r.phase_id}, key=int)
        names = sorted({r.phase for r in everything if r.phase})
        if self.phase and self.phase.isdecimal() and ids:
            self._phase_id = self.phase
        elif names:
            self._choose_name(names)
        elif len(ids) > 1:
            if not (self.kit_phase and self.kit_phase.is_last):
                raise FairverifyError(
                    f"The downloads are of the phases {', '.join(ids)}. Give this one's number as "
                    "--phase, or add --submissions."
                )
            self._phase_id = ids[-1]  # Codabench makes phases in order
            self._warnings.append(
                f"The downloads are of the phases {', '.join(ids)}, and {ids[-1]} was taken for "
                f"{quote(self.kit_phase.name)}. To be sure, add --submissions or --phase NUMBER."
            )

    def _choose_name(self, names: list[str]) -> None:
        wanted = self.phase or (self.kit_phase.name if self.kit_phase else "")
        wanted = loose_spelling(wanted)
        fitting = [n for n in names if loose_spelling(n) == wanted] or [
            n for n in names if loose_spelling(n).startswith(wanted)
        ]
        if len(fitting) != 1:
            raise FairverifyError(
                f"The list of submissions has the phases {few_quoted(names)}"
                f"{f', and not {quote(wanted)}' if wanted and not fitting else ''}. Name the one "
                "to rank with --phase."
            )
        self._phase_name = fitting[0]

    def _is_elsewhere(self, receipt: Receipt) -> bool:
        return any(
            own and wanted and own != wanted
            for own, wanted in (
                (receipt.phase, self._phase_name),
                (receipt.phase_id, self._phase_id),
            )
        )

    def _lateness(self, receipt: Receipt) -> str | None:
        """Why it is late; blank if it is not; None if there is no telling."""
        if self.last_id is not None and receipt.number is not None:
            if receipt.number > self.last_id:
                return f"its id {receipt.number} is after the last one, {self.last_id}"
            if not (self.deadline and receipt.day):
                return ""
        if not self.deadline:
            return "" if self.last_id is None else None
        late = f"it is dated {dated(receipt)}, after the deadline of {show_time(self.deadline)}"
        if receipt.time:  # a deadline of 23:59:59 includes that whole second
            return late if receipt.time.replace(microsecond=0) > self.deadline else ""
        if receipt.day is None:
            return None
        if receipt.day == self.deadline.date() and self.deadline.time() < time(23, 59, 59):
            return None if self.last_id is None else ""
        return late if receipt.day > self.deadline.date() else ""

    def _ruling(self, kind: str, team: str, name: str, receipt: Receipt) -> Decision | None:
        found = [
            d for d in self.decisions if d.kind == kind and d.covers(team, name, receipt.number)
        ]
        for decision in found:
            decision.applied = True
        return found[0] if found else None

    def admits(
        self, entry: Contender, name: str, receipt: Receipt, is_sealed: bool = False
    ) -> bool:
        """A sealed run was never sent to a platform, and so has no time."""
        receipt = self._completed(receipt)
        for decision in self.decisions:
            decision.is_found |= decision.covers(entry.team, name, receipt.number)
        lateness = "" if is_sealed else self._lateness(receipt)
        if ruling := self._ruling("exclude", entry.team, name, receipt):
            kind, why = "excluded", ruling.reason
        elif self._is_elsewhere(receipt):
            kind, why = "other phase", f"it was sent to phase {receipt.phase or receipt.phase_id}"
        elif receipt.status == "cancelled":
            kind, why = "cancelled", "the platform lists it as cancelled"
        elif lateness and not self._ruling("accept", entry.team, name, receipt):
            kind, why = "late", lateness
        else:
            if lateness is None:
                owner = f" (team {quote(entry.team)})" if name.startswith("line ") else ""
                self._undated.append(quote(name, 100) + owner)
            if receipt.number in self._disorder:
                entry.notes.append(self._disorder.pop(receipt.number or 0))
            if receipt.status == "failed":
                entry.notes.append(
                    f"{name} failed on the platform. If it is valid, it counts here."
                )
            return True
        self.left_out.append(LeftOut(entry.team, name, receipt.number, kind, why))
        entry.barred.append(f"{kind}: {why}")
        return False

    def _gaps(self) -> list[str]:
        given = {receipt.number for receipt in self._seen} - {None}
        if self.receipts is None:
            advice = (
                "The downloads' names do not show the hour, or which were cancelled. Put "
                "Codabench's list of submissions among them, or give it to `rank` as --submissions."
            )
            return [advice] if any(receipt.phase_id for receipt in self._seen) else []
        found = []
        if unlisted := sorted(number for number in given if number and number not in self.receipts):
            found.append(
                f"The list of submissions lacks {first_few(unlisted, len(unlisted))}, so there is "
                "no telling whether those were cancelled. Export it again, for all phases."
            )
        absent = [
            f"{number} ({quote(receipt.owner)})"
            for number, receipt in self.receipts.items()
            if number not in given
            and receipt.status not in ("failed", "cancelled")
            and not self._is_elsewhere(receipt)
            and not self._lateness(receipt)
        ]
        if absent:
            found.append(
                f"The list has {count(len(absent), 'submission')} that could count, but "
                f"{'is' if len(absent) == 1 else 'are'} not among the entries given: "
                f"{first_few(absent, len(absent))}."
            )
        return found

    def close(self, teams: list[str]) -> list[str]:
        """What could not be told. A ruling that misses its team is an error."""
        warnings = [*self._warnings, *self._disorder.values(), *self._gaps()]
        for decision in self.decisions:
            if decision.team not in teams:
                problem = unknown_key(decision.team, teams).replace(
                    "unknown key", "no team is named"
                )
                raise FairverifyError(f"{decision.where}: {problem}")
            if decision.submission and not decision.is_found:
                raise FairverifyError(
                    f"{decision.where}: {quote(decision.team)} has no submission "
                    f"{quote(decision.submission)}. Give its id, or its file's name."
                )
            if not decision.applied:
                warnings.append(f"{decision.where} changed nothing.")
        if self._undated:
            warnings.append(
                f"There is no telling whether {first_few(self._undated, len(self._undated))} came "
                "in time. Such a submission counts: check it yourself. The platform's downloads, "
                "under their own names, and its list of them would show the times."
            )
        return warnings

    def summary(self) -> Admitted:
        rulings = [Ruling(d.team, d.kind, d.submission or None, d.reason) for d in self.decisions]
        deadline = self.deadline.isoformat() if self.deadline else None
        return Admitted(deadline, self.last_id, self.left_out, rulings)
