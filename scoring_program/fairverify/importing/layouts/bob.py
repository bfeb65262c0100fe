"""The score files of bob.bio.base, in which `nan` is a failure to acquire."""

from ...io.photos import without_suffix
from ..roles import Roles, holds
from ..source import Source
from .tabular import by_columns


def _has_people(source: Source, roles: Roles) -> bool:
    """The real and the claimed person are drawn from the same people, and a probe has one."""
    sheet, last = source.sheet, source.sheet.names[-1]
    if len(sheet.names) != roles.width or any(map(sheet.named, sheet.names[:-1])):
        return False
    names = [sheet.names[int(place) - 1] for place in (*roles.people, roles.samples[0])]
    real, claimed, probes = map(sheet.cells, names)
    kinds = [sheet.kinds[name] for name in names]
    if kinds[2] == "decimal" or {"decimal", "counter"} & set(
        map(sheet.kinds.get, sheet.names[:-2])
    ):
        return False
    if kinds[2] == "label" or (kinds[:2].count("label") == 1 and not source.hints.format):
        return False
    has_owner = [
        len(set(zip(probes, own, strict=True))) == len(set(probes)) for own in (real, claimed)
    ]
    return (
        (
            holds(source, last, "score")
            or (source.hints.format == "bob" and sheet.kinds[last] == "label")
        )
        and without_suffix(real[0]) == real[0]
        and 2 * len(set(real) & set(claimed)) >= min(len(set(real)), len(set(claimed)))
        and has_owner != [False, True]
    )


LAYOUT = by_columns(
    "bob",
    "bob",
    "a header with probe_subject_id, bio_ref_subject_id and score; or the claimed person, perhaps "
    "a model, the real person, a probe and a score",
    *(
        Roles(
            (probe, model),
            scores=("score",),
            people=("probe_subject_id", "bio_ref_subject_id"),
            attack="probe_attack_type",
            shares_ids=False,
        )
        for probe in ("probe_template_id", "probe_reference_id", "probe_key")
        for model in ("bio_ref_template_id", "bio_ref_reference_id", "bio_ref_subject_id")
    ),
    Roles(("3", "1"), None, ("4",), ("2", "1"), 4, "bob, four columns", shares_ids=False),
    Roles(("4", "2"), None, ("5",), ("3", "1"), 5, "bob, five columns", shares_ids=False),
    suits=_has_people,
)
