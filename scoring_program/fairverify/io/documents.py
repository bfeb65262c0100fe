"""Small JSON and YAML files that people edit by hand."""

import difflib
import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from ..errors import FairverifyError, FaultyReferenceError, quote
from .tables import read_bytes
from .text import TextError, decode

DOCUMENT_BYTES = 16 << 20


def read_text(path: Path, error: type[FairverifyError] = FairverifyError) -> str:
    data = read_bytes(path, error, DOCUMENT_BYTES + 1)
    if len(data) > DOCUMENT_BYTES:
        raise error(f"{path}: it is over {DOCUMENT_BYTES:,} bytes. Is it the right file?")
    try:
        text = decode(data)
    except TextError:
        raise error(f"{path}: it is not plain text. Save it as UTF-8 text.") from None
    return text if text.endswith("\n") else text + "\n"


def as_mapping(value: Any, path: Path, error: type[FairverifyError]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise error(f"{path}: it must hold keys with their values, as the documentation shows.")
    return value


def read_json(path: Path, error: type[FairverifyError] = FairverifyError) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        seen: dict[str, Any] = {}
        for key, value in pairs:
            if key in seen:
                raise error(f"{path}: the key {quote(key)} occurs twice. Keep one.")
            seen[key] = value
        return seen

    try:
        value = json.loads(read_text(path, error), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as problem:
        raise error(
            f"{path}: line {problem.lineno} is not valid JSON ({problem.msg}). "
            "Use straight double quotes, no comments, and no comma after the last item."
        ) from None
    except (RecursionError, ValueError):
        raise error(f"{path}: it is not ordinary JSON. Is it the right file?") from None
    return as_mapping(value, path, error)


def unknown_key(key: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(key).lower(), list(known), 1)
    fix = f"Did you mean {close[0]!r}?" if close else f"Use only: {', '.join(known)}."
    return f"unknown key {quote(key)}. {fix}"


def check_keys(
    keys: Iterable[Any],
    known: Collection[str],
    where: object,
    error: type[FairverifyError] = FairverifyError,
) -> None:
    """A misspelt key must not fall back to a default in silence."""
    for key in keys:
        if key not in known:
            raise error(f"{where}: {unknown_key(key, known)}")


def check_format(
    document: dict[str, Any], where: object, error: type[FairverifyError] = FairverifyError
) -> None:
    """Every stored format is at version 1, which is also what an absent `format` means."""
    version = document.get("format", 1)
    if isinstance(version, bool) or version != 1:
        raise error(
            f"{where}: format {repr(version)[:48]} is unknown; this release reads format 1. "
            "Upgrade fairverify if a newer release wrote the file."
        )


def read_reference_json(path: Path, keys: Collection[str] = ()) -> dict[str, Any]:
    """One of a reference's files, less its `format`. If `keys` are given, it may have no others."""
    given = read_json(path, FaultyReferenceError)
    check_format(given, path, FaultyReferenceError)
    given.pop("format", None)
    check_keys(given, keys or given, path, FaultyReferenceError)
    return given


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300  # so neither infinite nor NaN
