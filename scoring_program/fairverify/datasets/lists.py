"""Reading the field's pair lists into one form."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from ..errors import FairverifyError, count, first_few, quote
from ..inputs.columns import Table
from ..inputs.documents import is_number, read_json
from ..inputs.embeddings import read_array
from ..inputs.headers import header_key
from ..inputs.numbers import parse_decimal
from ..inputs.tables import TableReader, read_bytes
from ..kit.text import TextError, decode
from ..kit.zips import is_litter
from ..metric.arrays import Array
from .layouts import (
    KNOWN,
    Hints,
    Roles,
    attribute_columns,
    find_column,
    guess_headerless,
    is_numeric,
    read_label,
)

ENDS = ("a", "b")
_LFW_ROW = re.compile(r"(\S*[^\W\d]\S*) (\d+) (?:(\S*[^\W\d]\S*) )?(\d+)")
_RFW_NAME = re.compile(r"(African|Asian|Caucasian|Indian)_pairs", re.I)
_GENUINE = re.compile(
    r"(?<![a-z])(true|gen(uine)?s?|(?<!non.)(mated|targets?)|clients?)(?![a-z])", re.I
)
_IMPOSTOR = re.compile(r"(?<![a-z])(false|imp(ost[eo]r)?s?|non.?(mated|targets?))(?![a-z])", re.I)
_MATCHES, _COSINES = "matches.npy", "cos_sim.json"


@dataclass
class PairList:
    """A row for each pair, with its `file` and `line`, and whichever of these its source has.

    `a` and `b` (the samples), `person:a`, `label`, `fold`, `score:NAME` and `NAME:a` for an
    attribute.
    """

    rows: pd.DataFrame
    layout: str
    group: str | None = None
    aliases: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def systems(self) -> list[str]:
        return [name.removeprefix("score:") for name in self.rows if name.startswith("score:")]

    def both(self, name: str = "") -> Array:
        """The first side's values, and then the second's."""
        prefix = f"{name}:" if name else ""
        return np.concatenate([self.rows[prefix + end].to_numpy(object) for end in ENDS])

    def refuse(self, places: Array, problem: str, fix: str) -> NoReturn:
        rows = self.rows.iloc[places]
        rows = rows[rows.file == rows.file.iloc[0]]
        cited = (f"line {row.line} ({quote(row.a)}, {quote(row.b)})" for row in rows.itertuples())
        raise FairverifyError(
            f"{rows.file.iloc[0]}: {problem} on {count(len(rows), 'row')}: "
            f"{first_few(cited, len(rows))}. {fix}"
        )


def _frame(path: Path, lines: Sequence[int] | Array, columns: dict[str, object]) -> pd.DataFrame:
    kept = {
        name: pd.Series(values, dtype=object) if isinstance(values, list) else values
        for name, values in columns.items()
    }
    return pd.DataFrame({"line": lines, **kept}).assign(file=str(path))


def _texts(table: Table, name: str) -> list[str]:
    """One column, or several joined with slashes."""
    parts = [
        table.ids(part).map(lambda word: word.replace("\\", "/")).tolist()
        for part in name.split("+")
    ]
    return parts[0] if len(parts) == 1 else list(map("/".join, zip(*parts, strict=True)))


def _lfw_pairs(path: Path, data: bytes) -> PairList | None:
    """A name and two numbers, or two names with a number each. RFW's lists are the same."""
    with suppress(TextError):
        if len(data) > 1 << 26:
            return None
        rows = [
            (number, " ".join(fields))
            for number, line in enumerate(decode(data).split("\n"), 1)
            if (fields := re.sub(r'[,;|"]', " ", line).split())
        ]
        matches = [(number, _LFW_ROW.fullmatch(text)) for number, text in rows]
        pairs = [(number, match) for number, match in matches if match]
        is_same = np.array([match[3] is None for _, match in pairs], bool)
        if len(pairs) < 0.9 * (len(rows) - 3) or is_same.all() or not is_same.any():
            return None
        if odd := [number for number, match in matches if not match and number > pairs[0][0]]:
            raise FairverifyError(
                f"{path}: line {odd[0]} is neither a name and two numbers, nor two names with a "
                "number each. Repair that line."
            )
        race = _RFW_NAME.match(path.name)
        above = f"{race[1].title()}/" if race else ""  # some ids occur in two races
        columns: dict[str, object] = {"label": is_same, "fold": runs_as_folds(is_same)}
        for end, name, number in zip(ENDS, (1, 3), (2, 4), strict=True):
            people = [match[name] or match[1] for _, match in pairs]
            columns[f"person:{end}"] = [above + person for person in people]
            columns[end] = [
                f"{above}{person}/{person}_{int(match[number]):04}"
                for person, (_, match) in zip(people, pairs, strict=True)
            ]
        found = PairList(_frame(path, [number for number, _ in pairs], columns), "LFW")
        head = [text.split() for number, text in rows if number < pairs[0][0]]
        if (
            head
            and all(map(str.isdigit, head[-1]))
            and (due := 2 * np.prod(np.array(head[-1], int))) != len(pairs)
        ):
            found.warnings.append(f"{path} announces {due:,} pairs, but has {len(pairs):,}.")
        if race:
            found.layout, found.group, found.aliases = "RFW", "race", {"race": "folder"}
        return found
    return None


def runs_as_folds(label: Array) -> Array | None:
    """LFW's order: each fold is a run of same-person pairs, and then an equal run of others."""
    starts = np.flatnonzero(np.append(True, label[1:] != label[:-1]))
    size = len(label) // len(starts)
    is_regular = label[0] and len(starts) >= 4 and len(starts) % 2 == 0 and size >= 10
    if is_regular and np.array_equal(
        np.append(starts, len(label)), np.arange(len(starts) + 1) * size
    ):
        return np.arange(len(label)) // (2 * size) + 1
    return None


def _nameless(path: Path, lines: Array, columns: dict[str, object], prefix: str) -> pd.DataFrame:
    samples = {end: [f"{prefix}/{line}{end}" for line in lines.tolist()] for end in ENDS}
    return _frame(path, lines, columns | samples)


def read_numbers(path: Path) -> tuple[Array, Array]:
    """One number for each pair, from a `.npy` or one to a line; and each one's line."""
    data = read_bytes(path)
    if not data.startswith(b"\x93NUMPY"):

        def layout(row: list[str]) -> list[str] | None:
            return ["score"] if len(row) == 1 and is_number(parse_decimal(row[0])) else None

        table = TableReader(data, str(path), ["score"], layout=layout, separators="\t").read(
            numeric=["score"]
        )
        return table.numbers("score"), table.lines
    try:
        values = read_array(io.BytesIO(data), str(path), FairverifyError).squeeze()
    except (ValueError, EOFError):
        raise FairverifyError(f"{path}: it is cut short or damaged. Save it again.") from None
    if values.ndim != 1 or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise FairverifyError(f"{path}: it must hold one finite number for each pair.")
    return values.astype(float), np.arange(len(values)) + 1


def _published(folder: Path, hints: Hints) -> PairList:
    """A folder for one group, with its labels in an array and each model's cosines in JSON."""
    label, lines = read_numbers(folder / _MATCHES)
    columns: dict[str, object] = {"label": label > 0, "fold": runs_as_folds(label > 0)}
    models = read_json(folder / _COSINES)
    for wanted in hints.scores or ():
        if not find_column(wanted, list(models)):
            raise FairverifyError(
                f"{folder / _COSINES}: no model {quote(wanted)}. It has {', '.join(models)}."
            )
    for name in [find_column(n, list(models)) for n in hints.scores] if hints.scores else models:
        scores = models[str(name)]
        if (
            not isinstance(scores, list)
            or len(scores) != len(label)
            or not all(map(is_number, scores))
        ):
            raise FairverifyError(
                f"{folder / _COSINES}: {quote(name)} must list {len(label):,} finite numbers, one "
                f"for each label in {_MATCHES}."
            )
        columns[f"score:{name}"] = np.array(scores) * (-1.0 if hints.distances else 1.0)
    rows = _nameless(folder / _MATCHES, lines, columns, folder.name)
    return PairList(rows, "scores by group", "group", {"race": "folder", "group": "folder"})


def _one_class(path: Path, hints: Hints) -> PairList | None:
    """pyeer's files: the genuine scores in one, and the impostors' in another."""
    try:
        scores, lines = read_numbers(path)
    except FairverifyError:
        if _GENUINE.search(path.stem) or _IMPOSTOR.search(path.stem):
            raise
        return None
    is_genuine = bool(_GENUINE.search(path.stem))
    if is_genuine == bool(_IMPOSTOR.search(path.stem)):
        raise FairverifyError(
            f"{path} holds scores alone. If they are of one kind, put genuine or impostor in the "
            "file's name. If they follow a list of pairs, give that, and this with --scores."
        )
    columns = {"label": is_genuine, "score:score": -scores if hints.distances else scores}
    return PairList(_nameless(path, lines, columns, path.stem), "pyeer")


def _open(path: Path, data: bytes, hints: Hints) -> tuple[TableReader, Roles | None]:
    """The file's reader, and its layout if its header is a known one."""
    titled = [name for name in hints.named if not name.isdigit()]
    with suppress(TextError):
        top = header_key(decode(data[: 1 << 16]))
        for roles in (r for r in KNOWN if all(header_key(name) in top for name in r.needed)):
            with suppress(FairverifyError):
                return TableReader(data, str(path), [*roles.needed, *titled]), roles
    if titled:
        return TableReader(data, str(path), titled), None
    return TableReader(data, str(path), ["1"], by_position=True), None


def _table_pairs(path: Path, data: bytes, hints: Hints, attributes: Sequence[str]) -> PairList:
    reader, known = _open(path, data, hints)
    table, titles = reader.read(reader.header.titles), reader.header.titles
    if not known and not hints.samples:
        known = guess_headerless(table)
    roles = hints.over(known or Roles("as given", (), scores=()))

    def column(name: str) -> str:
        found = [find_column(part, titles) for part in name.split("+")]
        if not all(found):
            reader.fail(f"no column {name}. It has {len(titles)}: {', '.join(map(quote, titles))}.")
        return "+".join(map(str, found))

    warnings = []
    if attack := find_column("probe_attack_type", titles):
        is_attack = ~np.isin(table[attack].tolist(), ("", "None"))
        if is_attack.any():
            warnings.append(
                f"{path}: {count(int(is_attack.sum()), 'presentation attack')} left out."
            )
            table = table.only(~is_attack)
    columns: dict[str, object] = {}
    for prefix, names in (("", roles.samples), ("person:", roles.people)):
        columns |= {
            prefix + end: _texts(table, column(n)) for end, n in zip(ENDS, names, strict=False)
        }
    label = column(hints.label) if hints.label else find_column(roles.label or "", titles)
    if label:
        columns["label"] = is_same = read_label(table, label)
        columns["fold"] = runs_as_folds(is_same)
    if fold := find_column("fold", titles):
        columns["fold"] = table.filled(fold).whole_numbers().tolist()
    taken = {find_column(name, titles) for name in (*roles.needed, *roles.ignored)} | {label, fold}
    for name in attributes or filter(None, [roles.group]):
        own = attribute_columns(name, titles) or attribute_columns(
            roles.aliases.get(name.lower(), name), titles
        )
        for end, title in zip(ENDS, own or (), strict=False):
            columns[f"{name}:{end}"] = table.category(title).tolist()
            taken.add(title)
    scores = [column(name) for name in roles.scores or ()]
    if roles.scores is None:
        others = [
            t
            for t in table.fields
            if t in titles and t not in taken and header_key(t) not in ("", "index", "unnamed0")
        ]
        scores = [title for title in others if is_numeric(table[title])]
    for title in scores:
        name = "score" if title.isdigit() and len(scores) == 1 else title
        columns[f"score:{name}"] = table.numbers(title) * (
            -1 if hints.is_distance(roles, title) else 1
        )
    if hints.distances is None and (negated := [t for t in scores if hints.is_distance(roles, t)]):
        warnings.append(f"Read as distances, and so negated: {first_few(negated, len(negated))}.")
    return PairList(
        _frame(path, table.lines, columns), roles.name, roles.group, roles.aliases, warnings
    )


def _files(source: Path) -> Iterator[Path]:
    if not source.is_dir():
        yield source
    elif published := sorted(source.rglob(_MATCHES)):
        yield from (path.parent for path in published)
    elif official := [p for p in sorted(source.rglob("*_pairs.txt")) if _RFW_NAME.match(p.name)]:
        yield from official
    else:
        visible = (p for p in sorted(source.iterdir()) if not p.name.startswith("."))
        yield from (path for path in visible if path.is_file() and not is_litter(path.name))


def _one_list(path: Path, hints: Hints, attributes: Sequence[str]) -> PairList:
    if path.is_dir():
        return _published(path, hints)
    data = read_bytes(path)
    found = None if hints.samples else _lfw_pairs(path, data)
    if not found and not hints.samples and _is_one_column(data):
        found = _one_class(path, hints)
    return found or _table_pairs(path, data, hints, attributes)


def _is_one_column(data: bytes) -> bool:
    with suppress(TextError):
        rows = [line.strip(' \t",;') for line in decode(data[: 1 << 12]).split("\n")]
        return 2 * sum(is_number(parse_decimal(row)) for row in rows) > sum(map(bool, rows))
    return data.startswith(b"\x93NUMPY")


def read_lists(sources: Sequence[Path], hints: Hints, attributes: Sequence[str] = ()) -> PairList:
    """Several files, or folders of them, are joined end to end."""
    paths = [path for source in sources for path in _files(source)]
    if not paths:
        raise FairverifyError(f"{sources[0]}: it holds no file. Give the list of pairs.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise FairverifyError(
            "One list is given twice, so its pairs would count twice. Give it once."
        )
    first, *others = lists = [_one_list(path, hints, attributes) for path in paths]
    for path, other in zip(paths[1:], others, strict=True):
        if odd := (set(first.rows) ^ set(other.rows)) - {"fold"}:
            raise FairverifyError(
                f"{path} and {paths[0]} differ in {first_few(sorted(odd), len(odd))}. Import "
                "them apart, or choose the scores that they share with --score."
            )
    rows = pd.concat([found.rows for found in lists], ignore_index=True)
    if "fold" in rows and rows.fold.isna().any():
        rows = rows.drop(columns="fold")
    if first.layout == "scores by group" and rows.a.duplicated().any():
        raise FairverifyError(
            f"{sources[0]} holds several sets of the same groups. Give one of them."
        )
    warnings = list(dict.fromkeys(text for found in lists for text in found.warnings))
    return PairList(rows, first.layout, first.group, first.aliases, warnings)


def add_labels(pairs: PairList, path: Path) -> None:
    """From a second list, as Kaldi keeps them. Its rows may be in any order."""
    other = read_lists([path], Hints(scores=()))
    if "label" not in other.rows:
        raise FairverifyError(f"{path}: it has no labels. Write two ids and target or nontarget.")
    known = other.rows.drop_duplicates([*ENDS, "label"])
    if len(clashes := known.index[known.duplicated(list(ENDS))]):
        other.refuse(clashes.to_numpy(), "a pair has a second, other label", "Keep one.")
    labels = known.set_index(list(ENDS)).label
    forward, backward = (
        labels.reindex(pd.MultiIndex.from_frame(pairs.rows[list(ends)], names=ENDS)).to_numpy(float)
        for ends in (ENDS, ENDS[::-1])
    )
    found = np.where(np.isnan(forward), backward, forward)
    if len(lost := np.flatnonzero(np.isnan(found))):
        pairs.refuse(lost, f"{path} has no label for the pair", "Give the trials that were scored.")
    if (unscored := len(known) - len(pairs.rows.drop_duplicates(list(ENDS)))) > 0:
        pairs.warnings.append(
            f"{count(unscored, 'pair')} of {path} have no score, and are left out."
        )
    pairs.rows["label"] = found > 0


def add_scores(pairs: PairList, paths: Sequence[Path], distances: bool) -> None:
    """From files that hold one number for each pair, in the list's order, as IJB's do."""
    is_distinct = len({path.stem for path in paths}) == len(paths)
    for path in paths:
        scores, _ = read_numbers(path)
        if len(scores) != len(pairs.rows):
            raise FairverifyError(
                f"{path}: it has {len(scores):,} scores, for {len(pairs.rows):,} pairs. Give the "
                "list that was scored."
            )
        pairs.rows[f"score:{path.stem if is_distinct else path}"] = -scores if distances else scores
