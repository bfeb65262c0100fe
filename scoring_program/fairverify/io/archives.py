"""Finding the predictions or the embeddings in a zip, a folder or a bare file."""

from pathlib import Path

from ..errors import SubmissionError, few_quoted
from .embeddings import Embeddings
from .pair_files import EMBEDDINGS, PREDICTIONS
from .zips import check_size, is_zip, open_archive, open_file

_SHORTEN = "Write one row per pair of this template, with the two ids and the score only."
_DAMAGED = (
    "the zip is empty, corrupt or cut short, or is not a zip at all. Make it again with "
    "`fairverify pack`."
)


def _why_not(names: list[str], vectors_only: bool) -> str:
    if vectors_only:
        return (
            f"no {EMBEDDINGS}. This challenge takes a vector for each image, and no scores for "
            "pairs. `fairverify embed` writes that file, and `fairverify pack` zips it."
        )
    if "xl/workbook.xml" in names or "content.xml" in names:
        return (
            "this is a workbook, not CSV text. Renaming does not convert it: use Save As, choose "
            f"CSV, and name the file {PREDICTIONS}."
        )
    if not names:
        return f"it is empty. Put {PREDICTIONS} in it."
    return (
        f"no {PREDICTIONS}; it holds {few_quoted(names)}. Name your file {PREDICTIONS}, or "
        f"{EMBEDDINGS} for vectors, and zip it once, or use `fairverify pack`."
    )


def find_submission(
    path: Path, limit: int, name: str = "", vectors_only: bool = False
) -> Embeddings | tuple[bytes, str]:
    """The embeddings; or the predictions' bytes, and the name to use for them in messages."""
    where = name or str(path)
    if path.suffix.lower() == ".npz" and not path.is_dir():
        return Embeddings.load(path, where)
    if not (path.is_dir() or is_zip(path)):
        with open_file(path, where) as stream:
            check_size(path.stat().st_size, limit, where, _SHORTEN, SubmissionError)
            data = stream.read(limit + 1)  # a pipe has no size to check first
        check_size(len(data), limit, where, _SHORTEN, SubmissionError)
        return data, where
    with open_archive(path, where, SubmissionError, damaged=_DAMAGED) as archive:
        names = [file.name for file in archive.files if file.name != "metadata"]
        scores = None if vectors_only else archive.named(PREDICTIONS)
        file = scores or archive.named(EMBEDDINGS)
        if file and archive.is_folder:
            where = file.base_name if name else str(path / file.name)
        elif file:
            where = f"{where}/{file.base_name}"
        elif "embeddings.npy" not in names:  # as in an .npz that was renamed, to be uploaded
            raise SubmissionError(f"{where}: {_why_not(names, vectors_only)}")
        if scores:
            return archive.read(scores, limit, _SHORTEN), where
    return Embeddings.load(path, where)
