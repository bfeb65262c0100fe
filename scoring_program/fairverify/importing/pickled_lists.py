"""Lists of bytes and flags out of a pickle, which is never loaded.

`pickletools` only lists the opcodes. A name in the file stays text, and is compared with the few
by which Python and numpy spell bytes. Nothing is imported, looked up or called.
"""

import pickletools
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..errors import quote

MOST_OPCODES = 5_000_000
_VALUES = (
    *("BININT", "BININT1", "BININT2", "INT", "LONG1", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"),
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_NUMPY = ("_reconstruct", "ndarray", "dtype", "_frombuffer", "scalar")
_BUILT_IN = ("_codecs encode", "builtins bytearray", "__builtin__ bytearray")


class NotPlainError(Exception):
    """The caller adds the file's name."""


@dataclass(frozen=True)
class _Name:
    text: str


@dataclass
class _Array:
    """A numpy array of single bytes, which a later opcode fills."""

    data: bytes | None = None


def _name(module: object, name: object) -> _Name:
    if not isinstance(module, str) or not isinstance(name, str):
        raise TypeError
    if f"{module} {name}" in _BUILT_IN or (module.partition(".")[0] == "numpy" and name in _NUMPY):
        return _Name(name)
    raise NotPlainError(f"it refers to {quote(f'{module}.{name}')}, which is no list or image.")


def _spelled(name: object, arguments: object) -> object:
    """What a call in the file stands for."""
    match name, arguments:
        case _Name("encode"), (str(text), "latin1"):
            return text.encode("latin-1")
        case _Name("bytearray"), (bytes(data),):
            return data
        case _Name("dtype"), ("u1" | "b1" | b"u1" | b"b1", *_):
            return _Name("byte")
        case _Name("_reconstruct"), _:
            return _Array()
        case _Name("_frombuffer"), (bytes(data), _Name("byte"), *_):
            return data
        case _Name("scalar"), (_Name("byte"), bytes(data)):
            return data[0]
    raise NotPlainError("it holds an array that is not of bytes or flags.")


def _fill(target: object, state: object) -> None:
    match target, state:
        case _Array() as array, (_, _, _Name("byte"), _, bytes(data)):
            array.data = data
        case _Name("byte"), _:
            pass
        case _:
            raise NotPlainError("it holds an object that is no list or image.")


def _step(code: str, value: Any, stack: list[Any], marks: list[int], memo: dict[int, Any]) -> None:
    def take(start: int) -> list[Any]:
        items, stack[start:] = stack[start:], []
        return items

    match code:
        case "PROTO" | "FRAME" | "READONLY_BUFFER":
            pass
        case "MARK":
            marks.append(len(stack))
        case "MEMOIZE" | "BINPUT" | "LONG_BINPUT":
            memo[len(memo) if value is None else value] = stack[-1]
        case "BINGET" | "LONG_BINGET":
            stack.append(memo[value])
        case "BINSTRING" | "SHORT_BINSTRING":  # Python 2's bytes
            stack.append(value.encode("latin-1"))
        case "BYTEARRAY8":
            stack.append(bytes(value))
        case "EMPTY_LIST":
            stack.append([])
        case "APPEND" | "APPENDS":
            items = take(marks.pop() if code == "APPENDS" else -1)
            stack[-1].extend(items)
        case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
            stack.append(tuple(take(marks.pop() if code == "TUPLE" else -int(code[-1]))))
        case "GLOBAL" | "STACK_GLOBAL":
            stack.append(_name(*(value.split(" ", 1) if value else take(-2))))
        case "REDUCE":
            stack.append(_spelled(*take(-2)))
        case "BUILD":
            _fill(stack[-2], stack.pop())
        case _ if code in _VALUES or code in _CONSTANTS:
            stack.append(_CONSTANTS.get(code, value))
        case _:
            raise NotPlainError(f"it holds something that is no list or image (the opcode {code}).")


def _unwrapped(value: object, depth: int) -> object:
    if isinstance(value, list | tuple) and depth:
        return [_unwrapped(part, depth - 1) for part in value]
    return value.data if isinstance(value, _Array) else value


def read_plain(data: bytes) -> object:
    """Two lists, in which an array of single bytes has become `bytes`."""
    stack, marks, memo = list[Any](), list[int](), dict[int, Any]()
    made = 0
    with suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError, MemoryError):
        for number, (opcode, value, _) in enumerate(pickletools.genops(data)):
            if opcode.name == "STOP":
                return _unwrapped(stack[-1], 2) if len(stack[-1]) == 2 else None
            if number > MOST_OPCODES:
                raise NotPlainError(f"it has over {MOST_OPCODES:,} parts.")
            _step(opcode.name, value, stack, marks, memo)
            if opcode.name == "REDUCE" and isinstance(stack[-1], bytes):
                made += len(stack[-1])
                if made > 2 * len(data):
                    raise NotPlainError("it spells out more bytes than it holds.")
    raise NotPlainError("it is cut short or damaged, or is no pickle.")
