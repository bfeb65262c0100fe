"""Racial Faces in the Wild: its own lists, and two forms in which papers publish its scores."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import FairverifyError, few_quoted, quote
from ...io.documents import is_number, read_json
from ...io.headers import places_of
from ..column_pairs import Roles
from ..pair_list import PairList, in_file, nameless, with_runs_as_folds
from ..results import ReadAs
from ..source import Source, read_numbers
from . import lfw

_LIST = re.compile(r"(African|Asian|Caucasian|Indian)_pairs", re.I)
_MATCHES, _COSINES = "matches.npy", "cos_sim.json"
TABLE = Roles(
    ("Class_ID_s1+img_id_s1", "Class_ID_s2+img_id_s2"),
    people=("Class_ID_s1", "Class_ID_s2"),
    group="race",
    aliases={"race": "folder"},
)


def lists_in(folder: Path) -> list[Path]:
    groups = [path.parent for path in sorted(folder.rglob(_MATCHES))]
    if len({group.name for group in groups}) < len(groups):
        raise FairverifyError(f"{folder} holds several sets of the same groups. Give one of them.")
    return groups or [p for p in sorted(folder.rglob("*_pairs.txt")) if _LIST.match(p.name)]


def _model(name: str, folder: Path, models: list[str]) -> str:
    """By its name, or else by its position from 1."""
    if places := places_of(name, models):
        return models[places[0]]
    if name.isdecimal() and 1 <= int(name) <= len(models):
        return models[int(name) - 1]
    raise FairverifyError(
        f"{folder / _COSINES}: no model {quote(name)}. It has {few_quoted(models)}."
    )


def _published(source: Source) -> PairList:
    """A folder for one group, with its labels in an array and each model's cosines in JSON."""
    folder, options = source.path, source.options
    label, lines = read_numbers(Source(folder / _MATCHES, options))
    if not np.isin(label, (0, 1)).all():
        raise FairverifyError(f"{folder / _MATCHES}: it must hold 1 or 0 for each pair.")
    models = read_json(folder / _COSINES)
    wanted = [_model(name, folder, list(models)) for name in options.score]
    names = wanted or list(models if options.scored else ())
    for name in names:
        cosines = models[name] if isinstance(models[name], list) else []
        if len(cosines) != len(label) or not all(map(is_number, cosines)):
            raise FairverifyError(
                f"{folder / _COSINES}: {quote(name)} must list {len(label):,} finite numbers, one "
                f"for each label in {_MATCHES}."
            )
    pairs = PairList(
        in_file(folder / _MATCHES, len(label)),
        lines,
        nameless(folder.resolve().name, lines),
        ReadAs(score=_COSINES if names else None, label=_MATCHES),
        label > 0,
        scores={name: np.array(models[name], float) for name in names},
        layout="scores by group",
        group="group",
        aliases={"race": "folder", "group": "folder"},
        has_ids=False,
    )
    return with_runs_as_folds(pairs)


def is_shown(source: Source) -> bool:
    is_list = bool(_LIST.match(source.path.name)) and lfw.could_be(source)
    return is_list or (source.path / _MATCHES).is_file()


def read(source: Source) -> PairList | None:
    if (source.path / _MATCHES).is_file():
        return _published(source)
    race = _LIST.match(source.path.name)
    pairs = lfw.read(source, f"{race[1].title()}/") if race else None  # some ids occur in two races
    return pairs and replace(pairs, group=TABLE.group, aliases=TABLE.aliases)
