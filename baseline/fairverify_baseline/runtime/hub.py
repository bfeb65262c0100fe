"""Finding a model: a file of the user's, or one on the Hugging Face hub by name."""

import re
from pathlib import Path

from fairverify import FairverifyError
from fairverify.errors import first_few

# In order of preference: the first needs no torch, and the second is no pickle.
WEIGHTS = (".safetensors", ".pt", ".pth")
SUFFIXES = (".onnx", *WEIGHTS)
_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?", re.ASCII)


def _only_model(repository: str, files: list[str], suffixes: tuple[str, ...]) -> str:
    for suffix in suffixes:
        found = [file for file in files if file.endswith(suffix)]
        if len(found) == 1:
            return found[0]
        if found:
            raise FairverifyError(
                f"{repository} has several models: {first_few(found, len(found))}. Name one, "
                f"like {repository}/{found[0]}."
            )
    raise FairverifyError(f"{repository} has no {' or '.join(suffixes)} file. Choose another.")


def find_model(name: str, advice: str = "", suffixes: tuple[str, ...] = SUFFIXES) -> Path:
    """`name` is a path, OWNER/MODEL or OWNER/MODEL/FILE."""
    if Path(name).exists():
        return Path(name)
    match = _NAME.fullmatch(name)
    # A misspelt path of the user's must not be sent to the hub.
    if not match or match[1].endswith(SUFFIXES) or Path(name.partition("/")[0]).is_dir():
        raise FairverifyError(
            f"{name}: there is no such file. Check the path or, for a model on the Hugging Face "
            "hub, write OWNER/MODEL."
        )
    from huggingface_hub import hf_hub_download, list_repo_files

    try:
        file = match[2] or _only_model(match[1], list_repo_files(match[1]), suffixes)
        return Path(hf_hub_download(match[1], file))
    except FairverifyError:
        raise
    except Exception as problem:  # the hub's client raises many kinds
        raise FairverifyError(
            f"Cannot get {name} from the Hugging Face hub ({type(problem).__name__}). "
            + (advice or "Check the name and the network, or download the file and give its path.")
        ) from None
