"""Extracting a zip that somebody else made."""

import shutil
import stat
from pathlib import Path, PurePosixPath

from ...errors import FairverifyError, quote
from ..zips import is_litter, open_archive

MAX_BYTES = 20 << 30
MAX_FILES = 500_000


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
    source: Path, folder: Path, error: type[FairverifyError] = FairverifyError, where: str = ""
) -> None:
    """Write plain files below `folder` only. Links and paths that leave it are refused."""
    where, damaged = where or str(source), "cannot be unpacked ({problem}). Zip it again."
    with open_archive(source, where, error, many_files=True, damaged=damaged) as archive:
        members = archive.members
        if len(members) > MAX_FILES or sum(member.size for member in members) > MAX_BYTES:
            raise error(
                f"{where}: it unpacks to over {MAX_BYTES:,} bytes or {MAX_FILES:,} files. "
                "Make it smaller."
            )
        folder.mkdir(parents=True, exist_ok=True)
        for member in members:
            name, has_drive = PurePosixPath(member.name), member.name[1:2] == ":"
            if name.is_absolute() or ".." in name.parts or has_drive or stat.S_ISLNK(member.mode):
                raise error(
                    f"{where}: {quote(member.name)} is a link or points outside the zip. "
                    "Zip plain files only."
                )
            target = folder / name
            (target.parent if member.base_name else target).mkdir(parents=True, exist_ok=True)
            if member.base_name:
                with member.open() as stream, target.open("wb") as file:
                    shutil.copyfileobj(stream, file)
                target.chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)
