"""IJB-B's and IJB-C's `template_pair_label.txt`, as insightface hands them out."""

from ..roles import Roles, has_shape
from ..source import Source
from .tabular import by_columns


def _has_templates(source: Source, roles: Roles) -> bool:
    """One side may rise by one on each row, if the other side has the same templates."""
    sheet = source.sheet
    match list(sheet.kinds.values()):
        case ["whole", "whole", _]:
            return has_shape(source, roles)
        case ["whole", "counter", "label"] if not sheet.has_header:
            first, second = (set(sheet.cells(name)) for name in sheet.names[:2])
            return 2 * len(first & second) > len(first)
    return False


LAYOUT = by_columns(
    "ijb",
    "ids and a label",
    "two templates' numbers and a label",
    Roles(("1", "2"), "3", (), width=3),
    suits=_has_templates,
)
