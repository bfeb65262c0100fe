"""Drawing one phase's reference, and what an organizer should be told about it."""

from typing import Any

import numpy as np

from fairverify import Reference
from fairverify.errors import FaultyReferenceError, first_few, quote
from fairverify.inputs.annotations import Annotations
from fairverify.inputs.ids import IdIndex
from fairverify.inputs.template import Template
from fairverify.metric.arrays import Array
from fairverify.statistics.influence import FEW_PEOPLE

from .leaks import describe_leaks, leak_probes
from .pairing import choose_pairs

_LEEWAYS = (1.0, 0.15, 0.1, 0.06, 0.03, 0.01)


def draw_phase(
    images: Annotations, chosen: Array, phase: str, pairs: int, rng: np.random.Generator
) -> tuple[Reference, dict[str, Any]]:
    """Draw the pairs, and again with less care for coverage for as long as they leak."""
    index, drawn, fault = IdIndex(images.ids), None, ""
    for leeway in _LEEWAYS:
        first, second = choose_pairs(images, chosen, pairs, rng, leeway)
        reference = Reference(images, Template(index, first, second))
        try:
            reference.design.require_defined()
        except FaultyReferenceError as problem:
            fault = str(problem)
            break
        drawn = reference, leak_probes(reference)
        if not describe_leaks(drawn[1]):
            break
    if drawn is None:
        raise FaultyReferenceError(
            f"The {phase} phase cannot be scored. {fault} A larger --pairs, or a --split "
            f"that gives {phase} more people, may also help."
        )
    return drawn


def phase_warnings(phase: str, reference: Reference, probes: dict[str, Any]) -> list[str]:
    design, people = reference.design, reference.people
    warnings = [
        f"The {phase} pairs leak: {leak}. Build again, or try another --pairs."
        for leak in describe_leaks(probes)
    ]
    thin = []
    for code, group in enumerate(design.group_names):
        warnings += [
            f"The {phase} phase has no {cells.name} pairs of the group {group!r}, so that "
            "bias leaves it out. Merge it with another."
            for cells in design.sides
            if code not in cells.groups
        ]
        own = design.group == code
        if 0 < (size := len(np.union1d(people.first[own], people.second[own]))) < FEW_PEOPLE:
            thin.append(f"{quote(group)} ({size})")
    if thin:
        warnings.append(
            f"The {phase} phase's bias will be noisy. These groups have fewer than {FEW_PEOPLE} "
            f"people: {first_few(thin, len(thin))}."
        )
    return warnings
