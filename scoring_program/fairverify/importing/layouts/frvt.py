"""The `match.log` of NIST's FRVT 1:1 validation. Any return code but 0 is a failure."""

from dataclasses import replace

from ..roles import Roles
from ..source import Fit, Source
from .tabular import by_columns

_TITLED = Roles(("enrollTempl", "verifTempl"), None, ("simScore",), code="returnCode")
_UNTITLED = Roles(("1", "2"), None, ("3",), width=4, code="4")


def _has_codes(source: Source, roles: Roles) -> bool:
    sheet = source.sheet
    match [sheet.kinds[name] for name in sheet.names]:
        case ["text" | "whole", "text" | "whole", "decimal" | "whole", "label" | "whole"] if (
            not sheet.has_header
        ):
            codes = sheet.cells(sheet.names[3])
            is_named = source.hints.format or sheet.cells(sheet.names[0])[0].endswith(".template")
            has_others = any(own.isdigit() and int(own) > 1 for own in codes)
            return bool(is_named or has_others) and 2 * codes.count("0") > len(codes)
    return False


_EITHER = by_columns(
    "frvt",
    "FRVT",
    "the columns enrollTempl, verifTempl, simScore and returnCode",
    _TITLED,
    _UNTITLED,
    suits=_has_codes,
)
# With no header, the codes look like labels.
LAYOUT = replace(
    _EITHER, fits=lambda source: Fit.COULD if (fit := _EITHER.fits(source)) == Fit.SHAPE else fit
)
