"""The one reader of zips that somebody else made, and a writer of zips that repeat."""

import contextlib
import errno
import io
import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, TypeAlias

from ..errors import FairverifyError, few_quoted
from .outputs import PathLike

ZipSource: TypeAlias = PathLike | IO[bytes]
_LIST_BYTES, _LONG_LIST_BYTES = 4 << 20, 256 << 20  # of a zip's list of files
_TRUSTED_BYTES = 64 << 20
_ENCRYPTED, _UTF8 = 0x1, 0x800  # bits of a member's flags
# Everything that the zipfile module raises for a damaged archive.
_ZIP_FAULTS = (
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
    return any(
        part in ("__MACOSX", ".ipynb_checkpoints", ".DS_Store") or part.startswith("._")
        for part in name.replace("\\", "/").split("/")
    )


def open_file(path: PathLike, where: str) -> IO[bytes]:
    try:
        return open(path, "rb")
    except OSError as problem:
        raise FairverifyError(
            f"{where}: cannot be read ({problem.strerror}). Check the path."
        ) from None


def is_zip(path: Path) -> bool:
    """By its name or its first bytes, so that a damaged zip is refused as a zip."""
    if not path.is_file():
        return False
    with open_file(path, str(path)) as stream:
        start = stream.read(4)
    return start in (b"PK\x03\x04", b"PK\x05\x06") or path.suffix.lower() in (".zip", ".npz")


@dataclass(frozen=True)
class Member:
    name: str  # with / between its folders, and after the name of a folder
    size: int  # as declared, which is binding: zipfile never yields more
    mode: int
    open: Callable[[], IO[bytes]]

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2].lower()


@dataclass(frozen=True)
class Archive:
    """What `open_archive` yields."""

    where: str
    error: type[FairverifyError]
    members: list[Member]
    is_folder: bool

    @property
    def files(self) -> list[Member]:
        """The members that are neither folders nor litter."""
        return [file for file in self.members if file.base_name and not is_litter(file.name)]

    def named(self, name: str) -> Member | None:
        """The file of this name, in any folder and any case."""
        files = [file for file in self.files if file.base_name == name]
        if len(files) > 1:
            listed = few_quoted([file.name for file in files])
            raise self.error(
                f"{self.where}: {len(files)} files are named {name}: {listed}. Keep one."
            )
        return files[0] if files else None

    def read(self, file: Member, limit: int, fix: str = "Make it smaller.") -> bytes:
        check_size(file.size, limit, f"{self.where}/{file.base_name}", fix, self.error)
        if file.size > _TRUSTED_BYTES and not self.is_folder:
            with file.open() as stream:  # a false size fails the checksum before it takes memory
                while stream.read(1 << 20):
                    pass
        with file.open() as stream:
            return stream.read(file.size + 1)  # with no size, zipfile would inflate all there is


def check_size(size: int, limit: int, where: str, fix: str, error: type[FairverifyError]) -> None:
    if size > limit:
        raise error(f"{where}: {size:,} bytes is over the limit of {limit:,}. {fix}")


def _zipped_members(
    stream: IO[bytes], where: str, error: type[FairverifyError], list_bytes: int, any_method: bool
) -> Iterator[Member]:
    def read_list(size: int = -1) -> bytes:
        if size > list_bytes:
            raise error(f"{where}: the zip lists too many files. Zip only what is needed.")
        return stream.read(size)

    # zipfile takes the list of files in one read, and then needs nine times its size in memory.
    bounded: Any = SimpleNamespace(seek=stream.seek, tell=stream.tell, seekable=stream.seekable)
    bounded.read = read_list
    archive = zipfile.ZipFile(bounded)
    bounded.read = stream.read

    def open_member(info: zipfile.ZipInfo) -> IO[bytes]:
        if info.flag_bits & _ENCRYPTED:
            raise error(f"{where}: the zip is encrypted. Zip it again without a password.")
        # zipfile cannot bound the memory that bzip2 or LZMA data expands to.
        if not any_method and info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise error(f"{where}: unsupported compression method. Zip it again with Deflate.")
        return archive.open(info)

    for info in archive.infolist():
        name = info.filename.replace("\\", "/")
        if not info.flag_bits & _UTF8:  # `zip` and macOS write UTF-8 names without that flag
            with contextlib.suppress(UnicodeError):
                name = name.encode("cp437").decode()
        yield Member(name, info.file_size, info.external_attr >> 16, partial(open_member, info))


def _unzipped_members(folder: Path, where: str, error: type[FairverifyError]) -> Iterator[Member]:
    def open_member(path: Path) -> IO[bytes]:
        if path.is_symlink() or not path.is_file():
            raise error(f"{where}/{path.name}: this is a link or a device. Submit the file itself.")
        return open_file(path, f"{where}/{path.name}")

    for path in sorted(Path(top, name) for top, _, names in os.walk(folder) for name in names):
        name, status = path.relative_to(folder).as_posix().replace("\\", "/"), path.lstat()
        yield Member(name, status.st_size, status.st_mode, partial(open_member, path))


@contextlib.contextmanager
def open_archive(
    source: ZipSource,
    where: str,
    error: type[FairverifyError] = FairverifyError,
    *,
    many_files: bool = False,
    any_method: bool = False,
    damaged: str = "the zip is empty, corrupt or cut short, or is not a zip at all. Make it again.",
) -> Iterator[Archive]:
    """A zip, or the folder that it was unzipped to. Damage that the block meets is an `error` too.

    `many_files` is for a zip of photos or of code. `any_method` allows bzip2 and LZMA, so it is
    for the user's own files alone. `damaged` may quote the `{problem}`.
    """
    list_bytes = _LONG_LIST_BYTES if many_files else _LIST_BYTES
    with contextlib.ExitStack() as opened:
        try:
            if isinstance(source, str | os.PathLike):
                if os.path.isdir(source):
                    members = _unzipped_members(Path(source), where, error)
                    yield Archive(where, error, list(members), is_folder=True)
                    return
                source = opened.enter_context(open_file(source, where))
            members = _zipped_members(source, where, error, list_bytes, any_method)
            yield Archive(where, error, list(members), is_folder=False)
        except _ZIP_FAULTS as problem:
            if getattr(problem, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise  # not the zip's fault
            raise error(f"{where}: {damaged.format(problem=problem)}") from None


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
