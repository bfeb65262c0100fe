"""Small YAML files that people edit by hand."""

import re
from pathlib import Path
from typing import Any

from ...errors import FairverifyError, quote
from ..documents import _mapping, read_text

YAML_SIZE = 1 << 18  # characters, with every alias written out


def read_yaml(path: Path, error: type[FairverifyError] = FairverifyError) -> dict[str, Any]:
    import yaml

    too_large = error(
        f"{path}: it is over {YAML_SIZE:,} characters long, once its aliases (*name) are written "
        "out. Keep only the settings."
    )

    class Loader(yaml.SafeLoader):
        def construct_document(self, node: Any) -> Any:
            waiting, size = [node], 0
            while waiting:
                part = waiting.pop()
                if isinstance(part, tuple):  # a key and its value
                    waiting += part
                    continue
                if (size := size + 1 + len(part.value)) > 2 * YAML_SIZE:
                    raise too_large
                if isinstance(part.value, list):
                    waiting += part.value
                elif part.tag.endswith(":int") and len(part.value) > 100:
                    raise error(f"{path}: line {part.start_mark.line + 1} has too long a number.")
            return super().construct_document(node)

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            seen = set()
            for key, _ in node.value:
                if str(key.value) in seen:
                    line = key.start_mark.line + 1
                    raise error(f"{path}: line {line} repeats {quote(key.value)}. Keep one.")
                seen.add(str(key.value))
            return super().construct_mapping(node, deep)

    # YAML 1.1 takes 1e-3 for text.
    Loader.add_implicit_resolver(
        "tag:yaml.org,2002:float",
        re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"),
        list("-+0123456789"),
    )
    if len(text := read_text(path, error)) > YAML_SIZE:
        raise too_large
    try:
        value = yaml.load(text, Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as problem:
        mark = getattr(problem, "problem_mark", None)
        raise error(
            f"{path}: {f'line {mark.line + 1}' if mark else 'it'} is not valid YAML "
            f"({str(getattr(problem, 'problem', problem))[:200]}). Indent with spaces, and put "
            "quotes "
            "around a value that holds a colon or starts with a brace."
        ) from None
    return _mapping(value, path, error)
