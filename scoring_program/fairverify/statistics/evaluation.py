"""All that is known about one submission, gathered into the object that `score --json` prints."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..inputs.reference import Reference
from ..inputs.submission import Predictions
from ..metric.cells import Side
from ..metric.design import Design
from ..metric.scores import Measurement, measure
from ..result import Facts
from .breakdown import breakdown
from .clusters import Clusters
from .disparity import disparity_test
from .error_rates import error_rates, without_inference
from .folds import fold_facts
from .influence import GroupMeans, accuracy_influence
from .intervals import accuracy_interval, bias_uncertainty, noise_floor
from .suspects import concentration_warnings

_NEAR_CHANCE = 0.1


@dataclass(frozen=True, eq=False)
class Evaluation:
    reference: Reference
    measured: Measurement
    clusters: list[Clusters]  # for each side; they do their work on first use
    facts: Facts

    def group_means(self) -> list[GroupMeans]:
        sides = zip(self.measured.sides, self.clusters, strict=True)
        return [GroupMeans.of(side, self.measured.placements, people) for side, people in sides]


def _side_facts(side: Side, design: Design) -> Facts:
    cells = side.cells
    compared = cells.size[cells.grid].sum(axis=0)
    groups = zip(design.names(cells), side.discrimination.tolist(), compared.tolist(), strict=True)
    return {
        "groups": [{"group": g, "discrimination": d, "pairs": n} for g, d, n in groups],
        "coverage": {
            "strata": len(set(cells.stratum.tolist())),
            "complete_strata": len(cells.grid),
            "pairs": int(np.count_nonzero(design.positive == cells.positive)),
            "pairs_in_cells": len(cells.rows),
            "pairs_in_complete_strata": int(compared.sum()),
        },
    }


def score_facts(measured: Measurement, signature: str, warnings: list[str]) -> Facts:
    """What follows from the scores alone, with no knowledge of the people."""
    warnings = list(warnings)
    accuracy = measured.scores["accuracy"]
    if accuracy < 0.5:
        warnings.append(
            "Accuracy is under 0.5, so the scores may be distances, or random. Higher "
            "must mean the same person: if yours are distances, negate them."
        )
    if abs(accuracy - 0.5) < _NEAR_CHANCE and len(measured.placements.values) > 1:
        warnings.append(
            f"Accuracy is {accuracy:.3f}, which is near chance, so a low bias means nothing. "
            "Check that each score or vector belongs to its id. `build` renames images; "
            "`fairverify split` keeps their ids."
        )
    return {
        "format": 1,
        **{key: None if math.isnan(value) else value for key, value in measured.scores.items()},
        "signature": signature,
        "pairs": len(measured.design.positive),
        "sides": {side.cells.name: _side_facts(side, measured.design) for side in measured.sides},
        "baseline": None,
        "warnings": warnings,
    }


def evaluate(predictions: Predictions, reference: Reference, *, public: bool = False) -> Evaluation:
    """A `public` evaluation leaves out the warnings about the reference, which may quote labels."""
    measured = measure(reference.design, predictions.scores)
    warnings = predictions.warnings + ([] if public else reference.warnings)
    facts = score_facts(measured, reference.signature, warnings)
    if baseline := reference.baseline:
        facts["baseline"] = {
            **baseline.scores,
            "beaten": baseline.beaten(measured.scores),
            "comparable": baseline.fits(reference.signature),
        }
    if reference.folds is not None and not public:
        facts["folds"] = fold_facts(measured, reference.folds)
    clusters = [Clusters(cells, reference.people) for cells in reference.design.sides]
    return Evaluation(reference, measured, clusters, facts)


def with_intervals(evaluation: Evaluation, seed: int) -> Evaluation:
    if evaluation.reference.images.protocol.unknown:  # its warnings say why there are none
        return evaluation
    measured, people = evaluation.measured, evaluation.reference.people
    facts = copy.deepcopy(evaluation.facts)
    influence = accuracy_influence(measured.placements, people)
    intervals = {"accuracy": accuracy_interval(facts["accuracy"], influence[people.present])}
    facts |= {"intervals": intervals, "p_value": {}, "noise_floor": {}, "seed": seed}
    for side, clusters, means in zip(
        measured.sides, evaluation.clusters, evaluation.group_means(), strict=True
    ):
        name = side.cells.name
        found = bias_uncertainty(means, side.discrimination)
        verdict, shifts = disparity_test(clusters, measured.placements)
        intervals[f"bias_{name}"] = found.interval
        facts["p_value"][f"bias_{name}"] = verdict.p_value
        facts["noise_floor"][f"bias_{name}"] = noise_floor(means, np.random.default_rng(seed))
        columns: dict[str, Any] = {
            "interval": found.discrimination,
            "gap": (side.discrimination - side.discrimination.min()).tolist(),
            "gap_interval": found.gap,
            "effective_people": means.people.tolist(),
            "shift": shifts.tolist(),
            "worse": verdict.worse,
            "p_value": verdict.group_p_values,
        }
        for place, group in enumerate(facts["sides"][name]["groups"]):
            group |= {key: values[place] for key, values in columns.items()}
        facts["warnings"] += means.warnings(measured.design.names(side.cells), name)
    return replace(evaluation, facts=facts)


def with_breakdown(evaluation: Evaluation) -> Evaluation:
    measured = evaluation.measured
    found = breakdown(measured.sides, measured.placements, evaluation.reference)
    return replace(evaluation, facts=evaluation.facts | {"breakdown": found})


def with_rates(
    evaluation: Evaluation, fmr: float | None = None, threshold: float | None = None
) -> Evaluation:
    measured, facts = evaluation.measured, evaluation.facts
    rates, warnings = error_rates(
        measured.placements, measured.design, evaluation.clusters, fmr, threshold
    )
    if evaluation.reference.images.protocol.unknown:
        rates = without_inference(rates)
    return replace(
        evaluation, facts=facts | {"rates": rates, "warnings": facts["warnings"] + warnings}
    )


def with_details(
    evaluation: Evaluation, seed: int, fmr: float | None = None, threshold: float | None = None
) -> Evaluation:
    """Add the intervals, the error rates and the breakdown. Its warnings may name people."""
    if evaluation.reference.images.protocol.unknown:
        return with_rates(evaluation, fmr, threshold)
    if "intervals" not in evaluation.facts:
        evaluation = with_intervals(evaluation, seed)
    detailed = with_breakdown(with_rates(evaluation, fmr, threshold))
    detailed.facts["warnings"] += concentration_warnings(
        detailed.measured.placements, detailed.reference
    )
    return detailed
