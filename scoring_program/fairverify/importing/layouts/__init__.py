"""The layouts that `--format` names. Where a list shows two, the earlier one is taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

from ...io.template import PAIR_COLUMNS
from ..column_pairs import Roles
from ..pair_list import PairList
from ..source import Source
from . import calfw, cfp, insightface_bin, lfw, pyeer, rfw, tables


@dataclass(frozen=True)
class Layout:
    """A table has `forms` or `by_header`, and any other `read`. None: the list is not that."""

    title: str
    requires: str
    forms: Sequence[Roles] = ()
    by_header: Callable[[Source], Roles | None] = lambda _: None
    read: Callable[[Source], PairList | None] = lambda _: None
    is_shown: Callable[[Source], bool] = lambda _: False  # by other than its columns' titles
    could_be: Callable[[Source], bool] = lambda _: False  # then a refusal offers it

    @property
    def name(self) -> str:
        return self.title.lower()

    def roles(self, source: Source) -> Roles | None:
        if not source.is_text:
            return None
        return self.by_header(source) or tables.form_of(source, self.forms)


_IDS = Roles(("1", "2"), width=2, title="two ids")
_IDS_AND_LABEL = Roles(("1", "2"), "3", width=3, title="ids and a label")
_BFW = Roles(
    ("p1", "p2"),
    "label",
    people=("id1", "id2"),
    models="vgg16|resnet50|senet50|sphereface",
    group="att",
    aliases={"group": "att", "subgroup": "att", "gender": "g", "ethnicity": "e"},
)
_DEEPFACE = Roles(
    ("file_x", "file_y"), "decision", models=".*(cosine|euclidean(_l2)?)", are_distances=True
)
_VOXCELEB = [
    Roles(("2", "3"), "1", width=3),
    Roles(("2", "3"), "1", ("4",), width=4, title="VoxCeleb with scores"),
]
_KALDI = [
    Roles(("1", "2"), None, ("3",), width=3),
    Roles(("1", "2"), "4", ("3",), width=4, title="Kaldi with labels"),
    _IDS_AND_LABEL,
]
_SPEECHBRAIN = Roles(("1", "2"), "3", ("4",), width=4)
_VOXSRC = Roles(("2", "3"), None, ("1",), width=3, title="a score and ids")
_FRVT = [
    Roles(("enrollTempl", "verifTempl"), None, ("simScore",), code="returnCode"),
    Roles(("1", "2"), None, ("3",), width=4, code="4"),
]
_BOB_PEOPLE = ("probe_subject_id", "bio_ref_subject_id")
_BOB = [
    *(
        Roles(ids, None, ("score",), _BOB_PEOPLE, attack="probe_attack_type", shares_ids=False)
        for ids in product(
            ("probe_template_id", "probe_reference_id", "probe_key"),
            ("bio_ref_template_id", "bio_ref_reference_id", "bio_ref_subject_id"),
        )
    ),
    Roles(("3", "1"), None, ("4",), ("2", "1"), 4, "bob, four columns", shares_ids=False),
    Roles(("4", "2"), None, ("5",), ("3", "1"), 5, "bob, five columns", shares_ids=False),
]
_PYEER_NAMES = "with genuine or impostor in each file's name"


def _is_ijb(source: Source) -> bool:
    """The import goes on to check that `--templates` has every number of the list."""
    has_templates = source.options.templates and LAYOUTS["ijb"].roles(source)
    return bool(has_templates) or "template_pair_label" in source.path.name.lower()


_ALL = [
    Layout(
        "insightface-bin",
        "a pickle of a list of encoded images and a list of flags",
        read=insightface_bin.read,
        is_shown=insightface_bin.is_shown,
    ),
    Layout(
        "RFW",
        "files named like African_pairs.txt; a header with Class_ID_s1; or folders with "
        "matches.npy",
        [rfw.TABLE],
        read=rfw.read,
        is_shown=rfw.is_shown,
    ),
    Layout(
        "LFW",
        "a name and two numbers, or two names with a number each",
        read=lfw.read,
        is_shown=lfw.is_shown,
        could_be=lfw.could_be,
    ),
    Layout(
        "CALFW",
        "two lines for each pair, each with NAME_NUMBER.jpg and a number",
        read=calfw.read,
        is_shown=calfw.is_shown,
        could_be=calfw.could_be,
    ),
    Layout(
        "CFP",
        "the folder Split/FP or Split/FF, with Pair_list_F.txt and Pair_list_P.txt beside Split",
        read=cfp.read,
        is_shown=lambda source: bool(cfp.protocol_of(source.path)),
    ),
    Layout("BFW", "a header with p1, p2, id1 and id2", [_BFW]),
    Layout("deepface", "a header with file_x and file_y", [_DEEPFACE]),
    Layout(
        "bt4vt", "a header with ref_file and com_file", [Roles(("ref_file", "com_file"), "lab")]
    ),
    Layout("fairverify", "a header with TEMPLATE_ID1 and TEMPLATE_ID2", [Roles(PAIR_COLUMNS)]),
    Layout("pairs", "two ids and perhaps a label", [_IDS_AND_LABEL, _IDS]),
    Layout("IJB", "two templates' numbers and a label", [_IDS_AND_LABEL], is_shown=_is_ijb),
    Layout("VoxCeleb", "a label, two ids and perhaps a score", _VOXCELEB),
    Layout("Kaldi", "two ids, and then a score, a label, or a score and a label", _KALDI),
    Layout("SpeechBrain", "two ids, a label and a score", [_SPEECHBRAIN]),
    Layout("VoxSRC", "a score and two ids", [_VOXSRC]),
    Layout("FRVT", "the columns enrollTempl, verifTempl, simScore and returnCode", _FRVT),
    Layout(
        "bob",
        "a header with probe_subject_id, bio_ref_subject_id and score; or the claimed person, "
        "perhaps a model, the real person, a probe and a score",
        _BOB,
    ),
    Layout("table", "a header that names two samples", by_header=tables.with_ids),
    Layout("scores", "a label and a score that a header or options name", (), tables.without_ids),
    Layout(
        "pyeer", f"one score to a line, {_PYEER_NAMES}", read=pyeer.read, is_shown=pyeer.is_shown
    ),
    Layout(
        pyeer.HISTOGRAM,
        f"genuine scores, and a count for each impostor score from 0, {_PYEER_NAMES}",
        read=pyeer.read,
    ),
]
LAYOUTS = {layout.name: layout for layout in _ALL}
HEADERS = [tables.titles(form) for layout in _ALL for form in layout.forms if not form.width]
