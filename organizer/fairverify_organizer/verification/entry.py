"""A winner's code, copied to a place of our own and described by its `entry.yaml`."""

import hashlib
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from fairverify import SubmissionError
from fairverify.errors import quote
from fairverify.io.documents import check_format, check_keys
from fairverify.io.local.unpacking import unpack
from fairverify.io.local.yaml_files import read_yaml
from fairverify.io.outputs import sha256_of
from fairverify.io.zips import is_litter

_KEYS = ("format", "predict", "embed", "train", "requirements", "image")
_PLACEHOLDERS = {
    "predict": ("images", "template", "output"),
    "embed": ("images", "output"),
    "train": ("images", "annotations"),
}
_LONGEST_COMMAND = 20_000
_IMAGE = re.compile(r"[a-z0-9][\w.\-/:@]{0,400}", re.ASCII)


def fill(command: str, **paths: str) -> str:
    """Put paths in a shell command. Quotes that the author put round a placeholder are absorbed."""
    pattern = rf"""(["']?)\{{({"|".join(paths)})\}}\1"""
    return re.sub(pattern, lambda match: shlex.quote(paths[match[2]]), command)


def digest_of(source: Path) -> str:
    """Of a file, or of a folder with all that is in it."""
    if not source.is_dir():
        return sha256_of(source)
    digest = hashlib.sha256()
    for path in sorted(source.rglob("*")):
        if path.is_symlink() or path.is_file():
            content = f"link to {os.readlink(path)}" if path.is_symlink() else sha256_of(path)
            digest.update(os.fsencode(f"{path.relative_to(source).as_posix()}\0{content}\0"))
    return digest.hexdigest()


def _uncopied(folder: str, names: list[str]) -> list[str]:
    paths = (Path(folder, name) for name in names)
    copied = {path.name for path in paths if path.is_symlink() or path.is_dir() or path.is_file()}
    return [name for name in names if name == ".git" or name not in copied]


def _stage(source: Path, target: Path) -> Path:
    """Copy an entry, and find its entry.yaml: at the top, or else in just one folder there."""
    if source.is_dir():
        # Links stay links: following one would copy the organizer's files into the sandbox.
        shutil.copytree(source, target, symlinks=True, ignore=_uncopied)
    else:
        unpack(source, target, SubmissionError)
    inner = [path for path in target.glob("*/entry.yaml") if not is_litter(path.parent.name)]
    files = list(target.glob("entry.yaml")) or inner
    if len(files) != 1 or files[0].is_symlink() or files[0].parent.is_symlink():
        raise SubmissionError(
            f"{source} needs one entry.yaml at its top. The starting kit has an example."
        )
    return files[0]


def _command(settings: dict[str, Any], key: str, where: str) -> str:
    command = settings.get(key)
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = shlex.join(command)
    if command is None:
        return ""
    if not isinstance(command, str) or (key != "train" and "{output}" not in command):
        example = " ".join(f"{{{name}}}" for name in _PLACEHOLDERS[key])
        raise SubmissionError(
            f"{where}: {key} must be a command, such as: python {key}.py {example}"
        )
    if len(command) > _LONGEST_COMMAND or "\0" in command:
        raise SubmissionError(f"{where}: {key} is too long, or is not text. Put it in a script.")
    # A placeholder stands alone; ${name} and code in braces are the shell's business.
    for name in re.findall(r"(?<![^\s=])\{(\w+)\}(?!\S)", command):
        if name not in _PLACEHOLDERS[key]:
            raise SubmissionError(
                f"{where}: {key} has no placeholder {{{name[:48]}}}. Use: "
                f"{', '.join(_PLACEHOLDERS[key])}."
            )
    return command


class Entry:
    def __init__(self, source: Path, target: Path) -> None:
        file = _stage(source, target)
        folder, where = file.parent, f"{source}/entry.yaml"
        try:
            settings = read_yaml(file, SubmissionError)
        except SubmissionError as problem:
            raise SubmissionError(str(problem).replace(str(file), where)) from None
        check_format(settings, where, SubmissionError)
        check_keys(settings, _KEYS, where, SubmissionError)
        image, needs = settings.get("image"), settings.get("requirements") or []
        if image is not None and not _IMAGE.fullmatch(str(image)):
            raise SubmissionError(f"{where}: {quote(image)} is not the name of a container image.")
        named = folder / needs if isinstance(needs, str) else None
        if named and os.path.isfile(named) and named.resolve().is_relative_to(folder.resolve()):
            needs = ["-r", needs]
        elif not isinstance(needs, list) or not all(isinstance(need, str) for need in needs):
            raise SubmissionError(
                f"{where}: requirements must name a file of the entry, or list packages."
            )
        predict, embed, train = (_command(settings, key, where) for key in _PLACEHOLDERS)
        if bool(predict) == bool(embed):
            raise SubmissionError(
                f"{where}: it needs one command, either predict or embed, such as: "
                "embed: python embed.py {images} {output}"
            )
        self.folder, self.digest = folder, digest_of(folder)
        self.command, self.embeds = predict or embed, bool(embed)
        self.train = train  # blank if it has none
        self.requirements: list[str] = needs  # arguments for `pip install`
        self.image = str(image) if image else None
