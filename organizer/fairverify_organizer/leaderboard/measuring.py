"""All that the ranking keeps of a submission. Its scores themselves are too many to keep."""

from pathlib import Path

from fairverify import FairverifyError, Reference
from fairverify.inputs.signature import fingerprint
from fairverify.inputs.submission import Predictions, read_predictions
from fairverify.metric.arrays import Array
from fairverify.metric.ranked import rank_listed
from fairverify.metric.scores import measure
from fairverify.metric.worst_group import EveryGroup
from fairverify.results.common import Scores
from fairverify.statistics.evaluation import assess_entry
from fairverify.statistics.inference import Inference

from ..verification.entry import digest_of
from .copies import Sketcher
from .groups import group_aucs
from .results import GroupMerit, Merit
from .rule import Rule
from .teams import Contender, Sensitivity

_DRAWS = 500


class Measurer:
    def __init__(self, states: list[Reference], rule: Rule, seed: int) -> None:
        """The last of `states` is today's reference, and the others are from before amendments."""
        *self.earlier, self.reference = states
        self._sketcher = Sketcher.of(self.reference.design)
        self._groups = {
            state: EveryGroup.of(state.design, rule.fmr) for state in states if rule.fmr
        }
        self.groups = self._groups.get(self.reference)
        self._inference, self._seed = Inference.of(self.reference), seed

    def _merit(self, state: Reference, scores: Scores, pair_scores: Array) -> Merit:
        if not (groups := self._groups.get(state)):
            return Merit(scores)
        worst = groups.worst(pair_scores)
        return Merit(scores, GroupMerit(worst.fnmr, groups.mean_auc(pair_scores), worst.group))

    def _rescore(self, entry: Contender, path: Path, earlier: Reference) -> None:
        try:
            scores = read_predictions(path, earlier.template).scores
        except FairverifyError:  # it leaves out pairs that have since been withdrawn
            entry.earlier.append(None)
            return
        entry.earlier.append(self._merit(earlier, measure(earlier.design, scores).scores, scores))
        entry.fingerprints[earlier.signature] = fingerprint(scores)

    def fill(self, entry: Contender, path: Path, predictions: Predictions) -> None:
        reference, scores = self.reference, predictions.scores
        evaluation = assess_entry(predictions, reference, public=True)
        measured = evaluation.measured
        entry.merit = self._merit(reference, measured.scores, scores)
        if self._inference:
            entry.sensitivity = Sensitivity.of(measured, self._inference)
        if self._inference and self.groups:
            ranked = rank_listed(reference.design, self._inference.present_people, scores)
            draws = self._inference.draws(self._seed, _DRAWS)
            (entry.worst_draws,) = draws.worst_fnmr(ranked, [self.groups.fmr])
        for state in self.earlier:
            self._rescore(entry, path, state)
        entry.fingerprint = entry.fingerprints[reference.signature] = fingerprint(scores)
        entry.sha256 = digest_of(path)
        entry.group_means = [side.group_means for side in measured.sides]
        entry.group_aucs = group_aucs(reference.design, measured.placements)
        entry.sketch = self._sketcher.sketch(scores)
        entry.notes += evaluation.assessment.warnings
