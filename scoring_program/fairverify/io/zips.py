"""Checking and extracting a zip that somebody else made, and writing one that repeats."""

import contextlib
import errno
import io
import shutil
import stat
import struct
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from ..errors import FairverifyError, quote

MAX_BYTES = 20 << 30
MAX_FILES = 500_000
_ENCRYPTED, _UTF8 = 0x1, 0x800  # bits of a member's flags
# Everything that the zipfile module raises for a damaged archive.
ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    ValueError,
)


def is_litter(name: str) -> bool:
    """Copies and side files that operating systems and Jupyter add on their own."""
    parts = PurePosixPath(name.replace("\\", "/")).parts
    return any(
        part in ("__MACOSX", ".ipynb_checkpoints", ".DS_Store") or part.startswith("._")
        for part in parts
    )


def require_readable(info: zipfile.ZipInfo, where: object, error: type[FairverifyError]) -> None:
    if info.flag_bits & _ENCRYPTED:
        raise error(f"{where}: the zip is encrypted. Zip it again without a password.")
    # zipfile cannot bound the memory that bzip2 or LZMA data expands to.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise error(
            f"{where}: unsupported compression method. Zip it again with Deflate, the usual one."
        )


def member_name(info: zipfile.ZipInfo) -> str:
    """`zip` and macOS write UTF-8 names without the flag that says so."""
    with contextlib.suppress(UnicodeError):
        if not info.flag_bits & _UTF8:
            return info.filename.encode("cp437").decode()
    return info.filename


def extra_folder(folder: Path, wanted: str) -> str:
    """Advice for a zip whose `wanted` file is one folder down; or nothing."""
    inner = [
        path.parent.name for path in folder.glob(f"*/{wanted}") if not is_litter(path.parent.name)
    ]
    if not inner:
        return ""
    return (
        f" Its {wanted} is inside the folder {quote(inner[0] + '/')}, but must be at the top: zip "
        "that folder's contents, not the folder."
    )


def unpack(
    archive: Path,
    folder: Path,
    error: type[FairverifyError] = FairverifyError,
    max_bytes: int = MAX_BYTES,
    where: str = "",
) -> None:
    """Write plain files below `folder` only. Links and paths that leave it are refused."""
    where = where or str(archive)
    try:
        with zipfile.ZipFile(archive) as source:
            members = source.infolist()
            # zipfile never yields more than a member declares, so the declared sizes are binding.
            if len(members) > MAX_FILES or sum(info.file_size for info in members) > max_bytes:
                raise error(
                    f"{where}: it unpacks to over {max_bytes:,} bytes or {MAX_FILES:,} files. "
                    "Make it smaller."
                )
            folder.mkdir(parents=True, exist_ok=True)
            for info in members:
                name = PurePosixPath(member_name(info).replace("\\", "/"))
                mode, has_drive = info.external_attr >> 16, info.filename[1:2] == ":"
                if name.is_absolute() or ".." in name.parts or has_drive or stat.S_ISLNK(mode):
                    raise error(
                        f"{where}: {quote(info.filename)} is a link or points outside the zip. "
                        "Zip plain files only."
                    )
                require_readable(info, where, error)
                target = folder / name
                if info.filename.endswith(("/", "\\")):
                    target.mkdir(parents=True, exist_ok=True)
                    continue
                target.parent.mkdir(parents=True, exist_ok=True)
                with source.open(info) as member, target.open("wb") as file:
                    shutil.copyfileobj(member, file)
                target.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
    except ZIP_FAULTS as problem:
        if getattr(problem, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise  # not the zip's fault
        raise error(f"{where}: cannot be unpacked ({problem}). Zip it again.") from None


def zip_entry(name: str) -> zipfile.ZipInfo:
    """A zip entry with no trace of when or where it was made, so that zips are reproducible."""
    info = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
    info.compress_type = zipfile.ZIP_DEFLATED
    info.create_system = 3  # Unix
    info.external_attr = (stat.S_IFREG | 0o644) << 16
    return info


def zipped_file(name: str, data: bytes) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # On numbers, level 1 is several times faster than the default and little larger.
        archive.writestr(zip_entry(name), data, compresslevel=1)
    return buffer.getvalue()
