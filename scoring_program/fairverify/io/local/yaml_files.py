"""Small YAML files that people edit by hand."""

import re
from pathlib import Path
from typing import Any

import yaml

from ...errors import FairverifyError, quote
from ..documents import as_mapping, read_text
from ..text import TextError

YAML_SIZE = 1 << 18  # characters, with every alias written out
_TOO_LARGE = (
    f"it is over {YAML_SIZE:,} characters long, once its aliases (*name) are written out. Keep "
    "only the settings."
)


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: Any) -> Any:
        waiting, size = [node], 0
        while waiting:
            part = waiting.pop()
            if (size := size + 1 + len(part.value)) > 2 * YAML_SIZE:
                raise TextError(_TOO_LARGE)
            if isinstance(part, yaml.MappingNode):
                waiting += (half for entry in part.value for half in entry)
            elif isinstance(part, yaml.SequenceNode):
                waiting += part.value
            elif part.tag.endswith(":int") and len(part.value) > 100:
                raise TextError(f"line {part.start_mark.line + 1} has too long a number.")
        return super().construct_document(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if (text := str(key.value)) in seen:
                raise TextError(f"line {key.start_mark.line + 1} repeats {quote(text)}. Keep one.")
            seen.add(text)
        return super().construct_mapping(node, deep)


# YAML 1.1 takes 1e-3 for text.
_SCIENTIFIC = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$")
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _SCIENTIFIC, list("-+0123456789"))


def read_yaml(path: Path, error: type[FairverifyError] = FairverifyError) -> dict[str, Any]:
    if len(text := read_text(path, error)) > YAML_SIZE:
        raise error(f"{path}: {_TOO_LARGE}")
    try:
        return as_mapping(yaml.load(text, _Loader), path, error)
    except TextError as problem:
        raise error(f"{path}: {problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as problem:
        mark = getattr(problem, "problem_mark", None)
        raise error(
            f"{path}: {f'line {mark.line + 1}' if mark else 'it'} is not valid YAML "
            f"({str(getattr(problem, 'problem', problem))[:200]}). Indent with spaces, and put "
            "quotes around a value that holds a colon or starts with a brace."
        ) from None
