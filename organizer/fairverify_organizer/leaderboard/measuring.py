"""All that the ranking keeps of a submission. Its scores themselves are too many to keep."""

from pathlib import Path

from fairverify import FairverifyError, Reference
from fairverify.inputs.signature import fingerprint
from fairverify.inputs.submission import Predictions, read_predictions
from fairverify.metric.scores import measure
from fairverify.metric.worst_group import EveryGroup
from fairverify.statistics.evaluation import evaluate
from fairverify.statistics.worst_group import Resampling

from .copies import Sketcher
from .groups import group_aucs
from .rule import GROUP_AUC, WORST_FNMR, Rule
from .teams import Contender, Sensitivity


class Measurer:
    def __init__(self, states: list[Reference], rule: Rule, seed: int) -> None:
        """The last of `states` is today's reference, and the others are from before amendments."""
        *self.earlier, self.reference = states
        self._sketcher = Sketcher.of(self.reference.design)
        self._groups = {
            state: EveryGroup.of(state.design, rule.fmr) for state in states if rule.fmr
        }
        self.groups = self._groups.get(self.reference)
        self._resampling = self.groups and Resampling.of(self.groups, self.reference.people, seed)

    def _rescore(self, entry: Contender, path: Path, earlier: Reference) -> None:
        try:
            scores = read_predictions(path, earlier.template).scores
        except FairverifyError:  # it leaves out pairs that have since been withdrawn
            entry.earlier.append(None)
            return
        found = measure(earlier.design, scores).scores
        if groups := self._groups.get(earlier):
            found = found | {
                WORST_FNMR: groups.worst(scores).fnmr,
                GROUP_AUC: groups.mean_auc(scores),
            }
        entry.earlier.append(found)
        entry.fingerprints[earlier.signature] = fingerprint(scores)

    def fill(self, entry: Contender, path: Path, predictions: Predictions) -> None:
        reference, scores = self.reference, predictions.scores
        evaluation = evaluate(predictions, reference, public=True)
        entry.scores = dict(evaluation.measured.scores)
        if self.groups and self._resampling:
            worst = self.groups.worst(scores)
            entry.scores[WORST_FNMR], entry.worst_group = worst.fnmr, worst.group
            entry.scores[GROUP_AUC] = self.groups.mean_auc(scores)
            entry.worst_draws = self._resampling.worst_fnmr(scores)
        for state in self.earlier:
            self._rescore(entry, path, state)
        entry.fingerprint = entry.fingerprints[reference.signature] = fingerprint(scores)
        entry.sensitivity = Sensitivity.of(evaluation)
        entry.group_aucs = group_aucs(reference.design, evaluation.measured.placements)
        entry.sketch = self._sketcher.sketch(scores)
        entry.notes += evaluation.facts["warnings"]
