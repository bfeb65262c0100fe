"""Finding a model: a file of the user's, or one on the Hugging Face hub by name."""

import re
from pathlib import Path

from ..errors import FairverifyError, Notice, first_few, quote, warn
from ..io.outputs import sha256_of

# In order of preference: the first needs no torch, and the second is no pickle.
WEIGHTS = (".safetensors", ".pt", ".pth")
SUFFIXES = (".onnx", *WEIGHTS)
_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?", re.ASCII)
_HUB = "https://huggingface.co"
_PATIENCE = 10  # seconds; the client would wait for a silent hub's list without end
# YuNet's file is pinned, so that its owner cannot change it under us.
_REVISION = "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"
_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"


def _reason(problem: BaseException) -> str:
    """The client wraps most failures in one error that says only that the cache lacks the file."""
    cause = problem.__cause__ or problem
    for error in (problem, cause):
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return f"it answered {status}"
    return type(cause).__name__


def fetch_yunet() -> Path:
    """Once it is in the cache, the hub is not asked."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, file = "opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx"
    cached = try_to_load_from_cache(repository, file, revision=_REVISION)
    if isinstance(cached, str) and sha256_of(Path(cached)) == _SHA256:
        return Path(cached)
    is_damaged = isinstance(cached, str)
    address = f"{_HUB}/{repository}/resolve/{_REVISION}/{file}"
    by_hand = f"Get it from {address} (SHA-256 {_SHA256}), and give it with --detector FILE."
    try:
        path = hf_hub_download(repository, file, revision=_REVISION, force_download=is_damaged)
    except Exception as problem:  # the hub's client raises many kinds
        damage = ", and the cached copy has the wrong checksum" if is_damaged else ""
        raise FairverifyError(
            f"Cannot get {file} from the Hugging Face hub ({_reason(problem)}){damage}. {by_hand}"
        ) from None
    if sha256_of(Path(path)) != _SHA256:
        raise FairverifyError(f"The {file} that came has the wrong checksum. {by_hand}")
    return Path(path)


def _only_model(repository: str, files: list[str], suffixes: tuple[str, ...]) -> str:
    for suffix in suffixes:
        models = [file for file in files if file.endswith(suffix)]
        if len(models) == 1:
            return models[0]
        if models:
            raise FairverifyError(
                f"{repository} has several models: {first_few(models, len(models))}. Name one, "
                f"like {repository}/{models[0]}."
            )
    raise FairverifyError(f"{repository} has no {' or '.join(suffixes)} file. Choose another.")


def _cached_files(repository: str) -> dict[str, Path]:
    """What the cache holds of the main branch, as it was last seen.

    By the cache's documented layout: the client's own scan fails on a stray file anywhere in it.
    """
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    if not (main := folder / "refs/main").is_file():
        return {}
    snapshot = folder / "snapshots" / main.read_text().strip()
    files = (path for path in snapshot.rglob("[!.]*") if path.is_file())
    return {path.relative_to(snapshot).as_posix(): path for path in files}


def _from_cache(repository: str, file: str | None, suffixes: tuple[str, ...], reason: str) -> Path:
    cached = _cached_files(repository)
    if file in cached:
        return cached[file]
    models = sorted(name for name in cached if name.endswith(suffixes))
    if file or not models:
        wanted = f"{file} of {repository}" if file else repository
        raise FairverifyError(
            f"Cannot get {wanted} from the Hugging Face hub ({reason}), and it is not in the "
            f"cache. Check the name and the network. Or get {file or 'the model'} from "
            f"{_HUB}/{repository}/tree/main, and give the file's path."
        )
    # The cache may hold only some of a repository's models, so the choice is never silent.
    chosen = _only_model(repository, models, suffixes)
    text = (
        f"Cannot get {repository} from the Hugging Face hub ({reason}), so its cached {chosen} is "
        f"used. To ask for that file by name, write {repository}/{chosen}."
    )
    warn([Notice("cached-model", text)])
    return cached[chosen]


def find_model(name: str, suffixes: tuple[str, ...] = SUFFIXES) -> Path:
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
    from huggingface_hub import hf_hub_download, model_info

    repository, file = match.groups()
    try:
        if not file:
            listed = model_info(repository, timeout=_PATIENCE).siblings or []
            file = _only_model(repository, [entry.rfilename for entry in listed], suffixes)
        return Path(hf_hub_download(repository, file))
    except FairverifyError:
        raise
    except Exception as problem:  # the hub's client raises many kinds
        reason = _reason(problem)
    return _from_cache(repository, file, suffixes, reason)


def fetch_beside(name: str, model: Path, other: str) -> None:
    """Get a file of weights that lies beside the model which `find_model(name)` gave."""
    match = None if Path(name).exists() else _NAME.fullmatch(name)
    if not match:
        raise FairverifyError(
            f"{name} keeps its weights in {quote(other, 100)}, which is not beside it. Get that "
            "file from where the model came from, and keep its name."
        )
    from huggingface_hub import hf_hub_download

    # From the model's own commit, which names its folder in the cache.
    snapshot = next(folder for folder in model.parents if folder.parent.name == "snapshots")
    file = (model.parent / other).relative_to(snapshot).as_posix()
    try:
        hf_hub_download(match[1], file, revision=snapshot.name)
    except Exception as problem:  # the hub's client raises many kinds
        raise FairverifyError(
            f"Cannot get {quote(file, 100)}, which holds the weights of {name}, from the Hugging "
            f"Face hub ({_reason(problem)}). Check the network. Or put it and the model in one "
            f"folder, from {_HUB}/{match[1]}/tree/main, and give the model's path."
        ) from None
