"""A winner's code, copied to a place of our own and described by its `entry.yaml`."""

import hashlib
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairverify import SubmissionError
from fairverify.errors import quote
from fairverify.io.documents import check_format, check_keys, read_yaml
from fairverify.io.outputs import sha256_of
from fairverify.io.zips import is_litter, unpack

_KEYS = ("format", "predict", "embed", "train", "requirements", "image")
_PLACEHOLDERS = {
    "predict": ("images", "template", "output"),
    "embed": ("images", "output"),
    "train": ("images", "annotations"),
}
_LONGEST_COMMAND = 20_000


def fill(command: str, **paths: str) -> str:
    """Put paths in a shell command. Quotes that the author put round a placeholder are absorbed."""
    pattern = rf"""(["']?)\{{({"|".join(paths)})\}}\1"""
    return re.sub(pattern, lambda match: shlex.quote(paths[match[2]]), command)


def tree_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_symlink() or path.is_file():
            content = f"link to {os.readlink(path)}" if path.is_symlink() else sha256_of(path)
            digest.update(os.fsencode(f"{path.relative_to(folder).as_posix()}\0{content}\0"))
    return digest.hexdigest()


def digest_of(path: Path) -> str:
    return tree_digest(path) if path.is_dir() else sha256_of(path)


def _command(settings: dict[str, Any], key: str, where: str) -> str | None:
    command = settings.get(key)
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = shlex.join(command)
    if command is None:
        return None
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


@dataclass(frozen=True)
class Entry:
    folder: Path
    command: str
    embeds: bool  # if not, it predicts
    train: str | None
    requirements: list[str]  # arguments for `pip install`
    image: str | None
    digest: str

    @classmethod
    def stage(cls, source: Path, target: Path) -> "Entry":
        if source.is_dir():
            # Links stay links: following one would copy the organizer's files into the sandbox.
            def skipped(folder: str, names: list[str]) -> list[str]:
                paths = (Path(folder, name) for name in names)
                return [
                    p.name
                    for p in paths
                    if p.name == ".git" or not (p.is_symlink() or p.is_dir() or p.is_file())
                ]

            shutil.copytree(source, target, symlinks=True, ignore=skipped)
        else:
            unpack(source, target, SubmissionError)
        found = [
            path
            for pattern in ("entry.yaml", "*/entry.yaml")
            for path in sorted(target.glob(pattern))
            if not is_litter(path.parent.name)
        ]
        if (
            not found
            or found[0].is_symlink()
            or found[0].parent.is_symlink()
            or (len(found) > 1 and found[0].parent != target)
        ):
            raise SubmissionError(
                f"{source} needs one entry.yaml at its top. The starting kit has an example."
            )
        folder, where = found[0].parent, f"{source}/entry.yaml"
        try:
            settings = read_yaml(found[0], SubmissionError)
        except SubmissionError as problem:
            raise SubmissionError(str(problem).replace(str(found[0]), where)) from None
        check_format(settings, where, SubmissionError)
        check_keys(settings, _KEYS, where, SubmissionError)
        image, needs = settings.get("image"), settings.get("requirements") or []
        if image is not None and not re.fullmatch(
            r"[a-z0-9][\w.\-/:@]{0,400}", str(image), re.ASCII
        ):
            raise SubmissionError(f"{where}: {quote(image)} is not the name of a container image.")
        if (
            isinstance(needs, str)
            and os.path.isfile(folder / needs)
            and (folder / needs).resolve().is_relative_to(folder.resolve())
        ):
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
        command = str(predict or embed)
        return cls(
            folder, command, bool(embed), train, needs, image and str(image), tree_digest(folder)
        )
