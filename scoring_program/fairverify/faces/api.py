"""`embed`, which the command and users' programs call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import FairverifyError, missing_extra, warn
from ..io.annotations import Annotations
from ..io.arguments import flag, optional_path, path_text, whole
from ..io.outputs import PathLike, check_outputs
from ..io.paths import PROTOCOL
from .embedding import embed_photos
from .opening import open_model
from .photo_set import PhotoSet
from .preprocessing import SETTINGS, InputOptions
from .results import Embedded


def embed(
    model: PathLike,
    images: PathLike,
    *,
    out: PathLike | None = None,
    detector: PathLike | None = None,
    preprocess: str | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool | None = None,
    size: int | None = None,
    zoom: float | None = None,
    mirror: bool | None = None,
    annotations: PathLike | None = None,
    workers: int | None = None,
    device: str = "auto",
    force: bool = False,
) -> Embedded:
    """Find, align and embed the face in each photo below `images`.

    The options are those of `fairverify embed`. With `out` the vectors are also written there,
    and a killed run resumes.
    """
    target, table = optional_path("out", out), optional_path("annotations", annotations)
    if target and target.suffix.lower() not in (".npz", ".zip"):
        raise FairverifyError(f"{target}: the name must end in .npz, or .zip to upload.")
    check_outputs([target], force=force)
    name = path_text("model", model, "a path or a name on the hub")
    ours = [Path(name), *([target, Path(f"{target}.partial")] if target else [])]
    ours += [table, table.with_name(PROTOCOL)] if table else []
    known = Annotations.load(table) if table else None
    embedded = embed_photo_set(
        name,
        PhotoSet.of(Path(path_text("images", images)), known, ours),
        target,
        detector=None if detector is None else path_text("detector", detector),
        mirror=flag("mirror", mirror),
        workers=None if workers is None else whole("workers", workers, least=1),
        device=device,
        force=force,
        size=size,
        zoom=zoom,
        mean=mean,
        std=std,
        bgr=bgr,
        preprocess=preprocess,
    )
    warn(embedded.warnings)
    return embedded


def embed_photo_set(
    model: str, photos: PhotoSet, out: Path | None, *, device: str, **options: Any
) -> Embedded:
    """With `embed`'s other options. It leaves the warnings to its caller."""
    told = InputOptions.of(**{key: options.pop(key, None) for key in (*SETTINGS, "preprocess")})
    try:
        return embed_photos(open_model(model, told, device), photos, out, **options)
    except ModuleNotFoundError as problem:
        raise missing_extra("embed", problem) from None
