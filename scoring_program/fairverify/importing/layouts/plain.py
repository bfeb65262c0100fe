"""Lists that are no tool's own: ours, and two ids with perhaps a label."""

from ...io.pair_files import PAIR_COLUMNS
from ..roles import Roles, has_shape
from ..source import Fit, Source
from . import ijb, kaldi
from .tabular import by_columns


def _suits(source: Source, roles: Roles) -> bool:
    """IJB's and Kaldi's lists have the same columns, and go by their own names."""
    if not has_shape(source, roles):
        return False
    others = (own.fits(source) for own in (ijb.LAYOUT, kaldi.LAYOUT))
    return bool(source.hints.format) or max(others) == Fit.NO


OURS = by_columns(
    "fairverify",
    "fairverify",
    "a header with TEMPLATE_ID1 and TEMPLATE_ID2",
    Roles(PAIR_COLUMNS, "label"),
)
PAIRS = by_columns(
    "pairs",
    "ids and a label",
    "two ids and perhaps a label",
    Roles(("1", "2"), "3", (), width=3),
    Roles(("1", "2"), None, (), width=2, title="two ids"),
    suits=_suits,
)
