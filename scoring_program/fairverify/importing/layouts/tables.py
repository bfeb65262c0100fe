"""The layouts that are plain tables, with a row for each pair."""

import re
from dataclasses import replace
from itertools import product

from ...io.template import PAIR_COLUMNS
from ..column_pairs import Roles, attribute_columns, side_columns
from ..source import Source
from .layout import Layout

_SAMPLES = ("img", "image", "file", "filename", "path", "photo", "sample", "template", "utt")
_ENDS = (("a", "b"), ("left", "right"), ("gallery", "probe"), ("enroll", "test"))
_PEOPLE = ("person", "subject", "subject_id", "identity", "speaker")


def _free(source: Source) -> list[str]:
    """The columns that no option names."""
    sheet, options = source.sheet, source.options
    taken = {*map(sheet.find, options.named)}
    taken |= {column for name in options.attributes for column in attribute_columns(sheet, name)}
    return [name for name in sheet.names if name not in taken]


def _from_header(source: Source, roles: Roles, models: str = "") -> Roles:
    """With the label and the scores that have usual titles, or titles that match `models`."""
    sheet, free = source.sheet, _free(source)
    labels = [n for n in free if sheet.named(n) == "label" and sheet.kinds[n] != "text"]
    scores = [n for n in free if sheet.named(n) == "score" or re.fullmatch(models, n, re.I)]
    label = (roles.label and sheet.titled(roles.label)) or (labels[0] if len(labels) == 1 else None)
    return replace(roles, label=label, scores=roles.scores or tuple(scores))


def _titles(roles: Roles) -> list[str]:
    names = (*roles.samples, *roles.people, *roles.scores, roles.code or "")
    return [part for name in names for part in name.split("+") if part]


def _suits(source: Source, roles: Roles) -> bool:
    """Nothing in the cells or the titles rules these positions out."""
    if len(source.sheet.names) != roles.width:
        return False
    name = source.sheet.column
    return (
        all(source.may_hold(name(place), None) for place in (*roles.samples, *roles.people))
        and all(source.may_hold(name(place), "score") for place in roles.scores)
        and (not roles.label or source.may_hold(name(roles.label), "label"))
        and (not roles.code or source.sheet.kinds[name(roles.code)] in ("label", "whole"))
    )


def table(name: str, title: str, requires: str, *forms: Roles, models: str = "") -> Layout:
    def form_of(source: Source) -> Roles | None:
        for form in forms:
            if form.width and _suits(source, form):
                return form
            if not form.width and all(map(source.sheet.titled, _titles(form))):
                return _from_header(source, form, models)
        return None

    headers = [_titles(form) for form in forms if not form.width]
    return Layout(name, title, requires, form_of, headers=headers)


def _both_sides(source: Source, stems: tuple[str, ...]) -> tuple[str, ...]:
    named = [ends for stem in stems if (ends := side_columns(source.sheet, stem))]
    return named[0] if len(named) == 1 else ()


def _with_ids(source: Source) -> Roles | None:
    ends = (names for names in _ENDS if all(map(source.sheet.titled, names)))
    samples = _both_sides(source, _SAMPLES) or next(ends, ())
    if not samples or (source.options.columns and not source.options.format):
        return None
    people = _both_sides(source, _PEOPLE)
    return _from_header(source, Roles(samples, people=people, is_generic=True))


def _without_ids(source: Source) -> Roles | None:
    sheet, options = source.sheet, source.options
    roles = _from_header(source, Roles(is_generic=True))
    index = sheet.names[0] if not sheet.titles[0] else None  # as pandas writes it
    may_be_ids = [name for name in _free(source) if name != index and not sheet.named(name)]
    has_both = (roles.label or options.label) and (roles.scores or options.score)
    return (
        roles if has_both and not options.columns and (options.format or not may_be_ids) else None
    )


_IDS_AND_LABEL = Roles(("1", "2"), "3", width=3, title="ids and a label")
_BOB_PEOPLE = ("probe_subject_id", "bio_ref_subject_id")
TABLES = [
    table(
        "bfw",
        "BFW",
        "a header with p1, p2, id1 and id2",
        Roles(
            ("p1", "p2"),
            people=("id1", "id2"),
            group="att",
            aliases={"group": "att", "subgroup": "att", "gender": "g", "ethnicity": "e"},
        ),
        models=r"vgg16|resnet50|senet50|sphereface",
    ),
    table(
        "deepface",
        "deepface",
        "a header with file_x and file_y",
        Roles(("file_x", "file_y"), "decision", are_distances=True),
        models=r".*(cosine|euclidean(_l2)?)",
    ),
    table("bt4vt", "bt4vt", "a header with ref_file and com_file", Roles(("ref_file", "com_file"))),
    table(
        "fairverify",
        "fairverify",
        "a header with TEMPLATE_ID1 and TEMPLATE_ID2",
        Roles(PAIR_COLUMNS),
    ),
    table(
        "pairs",
        "ids and a label",
        "two ids and perhaps a label",
        _IDS_AND_LABEL,
        Roles(("1", "2"), width=2, title="two ids"),
    ),
    replace(
        table("ijb", "ids and a label", "two templates' numbers and a label", _IDS_AND_LABEL),
        is_shown=lambda source: "template_pair_label" in source.path.name.lower(),
    ),
    table(
        "voxceleb",
        "VoxCeleb",
        "a label, two ids and perhaps a score",
        Roles(("2", "3"), "1", width=3),
        Roles(("2", "3"), "1", ("4",), width=4, title="VoxCeleb with scores"),
    ),
    table(
        "kaldi",
        "Kaldi",
        "two ids, and then a score, a label, or a score and a label",
        Roles(("1", "2"), None, ("3",), width=3),
        Roles(("1", "2"), "4", ("3",), width=4, title="Kaldi with labels"),
        _IDS_AND_LABEL,
    ),
    table(
        "speechbrain",
        "SpeechBrain",
        "two ids, a label and a score",
        Roles(("1", "2"), "3", ("4",), width=4),
    ),
    table(
        "voxsrc", "a score and ids", "a score and two ids", Roles(("2", "3"), None, ("1",), width=3)
    ),
    table(
        "frvt",
        "FRVT",
        "the columns enrollTempl, verifTempl, simScore and returnCode",
        Roles(("enrollTempl", "verifTempl"), None, ("simScore",), code="returnCode"),
        Roles(("1", "2"), None, ("3",), width=4, code="4"),
    ),
    table(
        "bob",
        "bob",
        "a header with probe_subject_id, bio_ref_subject_id and score; or the claimed person, "
        "perhaps a model, the real person, a probe and a score",
        *(
            Roles(ids, None, ("score",), _BOB_PEOPLE, attack="probe_attack_type", shares_ids=False)
            for ids in product(
                ("probe_template_id", "probe_reference_id", "probe_key"),
                ("bio_ref_template_id", "bio_ref_reference_id", "bio_ref_subject_id"),
            )
        ),
        Roles(("3", "1"), None, ("4",), ("2", "1"), 4, "bob, four columns", shares_ids=False),
        Roles(("4", "2"), None, ("5",), ("3", "1"), 5, "bob, five columns", shares_ids=False),
    ),
    Layout("table", "table", "a header that names two samples", _with_ids),
    Layout("scores", "scores", "a label and a score that a header or options name", _without_ids),
]
