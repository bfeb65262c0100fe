"""insightface's `.bin`: a pickle of encoded, aligned images, and a flag for every two of them."""

import numpy as np

from ...errors import FairverifyError
from ...io.columns import Column
from ...io.tables import read_bytes
from ..pair_list import PairList, in_file
from ..pickled_lists import NotPlainError, read_plain
from ..results import ReadAs
from ..source import Source

MOST_BYTES = 1 << 30
_FOLDS = 10
_SUFFIXES = {b"\xff\xd8\xff": "jpg", b"\x89PNG": "png", b"BM": "bmp"}


def is_shown(source: Source) -> bool:
    return source.start.startswith(b"\x80") or source.path.suffix.lower() == ".bin"


def _contents(source: Source) -> tuple[list[bytes], list[int]]:
    path = source.path
    too_large = FairverifyError(f"{path} holds over {MOST_BYTES:,} bytes. Is it the right file?")
    if len(data := read_bytes(path, most=MOST_BYTES + 1)) > MOST_BYTES:
        raise too_large
    fix = "It must be a pickle of a list of encoded images and a list of flags."
    try:
        content = read_plain(data)
    except NotPlainError as problem:
        raise FairverifyError(f"{path}: {problem} Nothing in it was run. {fix}") from None
    match content:
        case [list(images), list(flags) | bytes(flags)] if all(
            isinstance(image, bytes) for image in images
        ) and all(isinstance(flag, int) and flag in (0, 1) for flag in flags):
            if not flags or len(images) != 2 * len(flags):
                raise FairverifyError(
                    f"{path} has {len(images):,} images for {len(flags):,} flags, and each flag "
                    "needs two. Make the file again."
                )
            if sum(map(len, images)) > MOST_BYTES:  # a pickle can repeat one image for nothing
                raise too_large
            return images, list(flags)
    raise FairverifyError(f"{path} holds something else. {fix}")


def read(source: Source) -> PairList | None:
    if not is_shown(source):
        return None
    (images, flags), photos = _contents(source), {}
    for number, image in enumerate(images):
        if not (kinds := [kind for start, kind in _SUFFIXES.items() if image.startswith(start)]):
            raise FairverifyError(
                f"{source.path}: image {number + 1} is no JPEG, PNG or BMP. Make the file again, "
                "with encoded images."
            )
        photos[f"{source.path.stem.lstrip('.')}/{number:05}.{kinds[0]}"] = image
    size, names = len(flags), [name.rpartition(".")[0] for name in photos]
    pairs = PairList(
        in_file(source.path, size),
        np.arange(size) + 1,
        Column(np.arange(2 * size, dtype=np.int32).reshape(-1, 2).T, names),
        ReadAs(samples="every two images", label="the flags"),
        np.array(flags, bool),
        photos=photos,
        has_ids=False,
    )
    runs = [len(run) for run in np.array_split(flags, _FOLDS)]  # as scikit-learn's KFold cuts them
    return pairs.in_folds(np.arange(_FOLDS).repeat(runs), "ten equal runs") if all(runs) else pairs
