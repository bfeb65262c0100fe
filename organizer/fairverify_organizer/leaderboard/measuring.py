"""All that the ranking keeps of a submission. Its scores themselves are too many to keep."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fairverify import FairverifyError, Reference
from fairverify.errors import Notice
from fairverify.io.signature import fingerprint
from fairverify.metrics.scores import Measurement, measure
from fairverify.metrics.shapes import PerScore
from fairverify.scoring.assessment import assess_entry
from fairverify.scoring.submission import Predictions, read_predictions
from fairverify.stats.inference import Inference

from ..building.target import EveryGroup
from ..verification.entry import digest_of
from ..verification.records import Record, unrounded_fingerprint
from .levelling import GroupAreas
from .observations import Sketcher
from .results import Contender, Merit, Sensitivity
from .standings import Rule

_REPLICATES = 500


class Measurer:
    def __init__(
        self, states: list[Reference], rule: Rule, seed: int, records: Sequence[Record] = ()
    ) -> None:
        """The last of `states` is today's reference, and the others are from before amendments."""
        *self.earlier, self.reference = states
        self._sketcher = Sketcher(self.reference.design)
        self._groups = {state: EveryGroup(state, rule.fmr) for state in states if rule.fmr}
        self.groups = self._groups.get(self.reference)
        self._inference, self._seed, self._records = Inference.of(self.reference), seed, records

    def _merit(self, state: Reference, measured: Measurement) -> Merit:
        if not (groups := self._groups.get(state)):
            return Merit(measured.scores)
        worst = groups.worst(measured)
        return Merit(measured.scores, worst.fnmr, groups.mean_auc(measured), worst.group)

    def _measure(self, entry: Contender, predictions: Predictions) -> list[Notice]:
        reference = self.reference
        evaluation = assess_entry(predictions, reference, public=True)
        measured = evaluation.measured
        entry.merit = self._merit(reference, measured)
        entry.group_means = [side.group_means for side in measured.sides]
        if inference := self._inference:
            entry.sensitivity = Sensitivity.of(measured, inference)
            people = inference.present_people
            entry.group_areas = GroupAreas.of(reference.design, people, measured.placements)
            if self.groups:
                held = self.groups.names, self.groups.fmr
                entry.worst_fnmrs = inference.worst_fnmr_draws(
                    measured, *held, self._seed, _REPLICATES
                )
        return evaluation.assessment.warnings

    def _history(self, entry: Contender, path: Path) -> dict[Reference, Predictions]:
        """Fill in its merit before each amendment. Returns its predictions then."""
        readings = {}
        for number, state in enumerate(self.earlier):
            with suppress(FairverifyError):  # it leaves out pairs that have since been withdrawn
                readings[state] = then = read_predictions(path, state.template)
                entry.earlier[number] = self._merit(state, measure(state.design, then.scores))
        return readings

    def fill(self, entry: Contender, path: Path, predictions: Predictions) -> None:
        entry.notes += self._measure(entry, predictions)
        entry.earlier = [None] * len(self.earlier)
        entry.sketch, digest = self._sketcher.sketch(predictions.scores), digest_of(path)
        claims = [r.submission for r in self._records if r.team in (None, entry.team)]
        may_be_repacked = any(claim and claim.sha256 != digest for claim in claims)
        for state, reading in (self._history(entry, path) | {self.reference: predictions}).items():
            entry.fingerprint = fingerprint(reading.scores)  # today's is the last
            # The last bit of a cosine depends on the processor, so the file's own hash counts too.
            hashes = entry.hashes[state.signature] = {digest, entry.fingerprint}
            if may_be_repacked and reading.embeddings and state.template.pooling is None:
                hashes.add(unrounded_fingerprint(reading.embeddings, state.template))

    def refill(self, entry: Contender, rerun: Path) -> None:
        """The upload still says which entry it is."""
        self._measure(entry, read_predictions(rerun, self.reference.template))
        self._history(entry, rerun)


def take_rerun(entry: Contender, record: Record, measurer: Measurer | None, rule: Rule) -> None:
    """Rank what the code gave. The tolerances leave a team room to improve its upload."""
    merit, claimed, rerun = entry.merit, record.submission, record.rerun
    if record.is_exact or record.verdict != "reproduced" or not (merit and claimed and rerun):
        return
    if measurer and entry.fingerprint and (file := record.file_of(rerun)):
        return measurer.refill(entry, file)
    # A record alone shows what the re-run changed. The labels may have been amended since.
    scores = PerScore.of(lambda key: merit.scores[key] + (rerun.scores[key] - claimed.scores[key]))
    fnmr, before, after = merit.worst_fnmr, claimed.worst_group, rerun.worst_group
    if fnmr is not None and before and after and after.fmr == rule.fmr:
        fnmr += after.fnmr - before.fnmr
    elif fnmr is not None:
        entry.failures.append("its record has no re-run at this FMR: verify it again")
    entry.merit = replace(merit, scores=scores, worst_fnmr=fnmr)
