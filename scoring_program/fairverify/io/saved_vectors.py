"""Telling a file of vectors that is not an `.npz`, so that a refusal can say how to convert it."""

import re
from pathlib import Path

from ..errors import FairverifyError
from .tables import read_bytes

_DECIMAL = re.compile(rb"(?<![\w./])-?\d*\.\d+")
_FEWEST = 4  # decimals in a row; a row of predictions has one


def holds_vectors(path: Path) -> bool:
    try:
        start = read_bytes(path, most=1 << 18) if path.is_file() else b""
    except FairverifyError:
        return False
    if start.startswith(b"\x93NUMPY"):
        return bool(re.search(rb"'shape': \(\d+, \d", start[:200]))
    rows = start.splitlines()[1:4]
    is_other = b"\0" in start or b"TEMPLATE_ID2" in start.upper()
    return (
        not is_other and bool(rows) and all(len(_DECIMAL.findall(row)) >= _FEWEST for row in rows)
    )
