"""Matching a submission's rows to the template's pairs, in any order and either direction.

Only the template is known here, so no message can reveal a label.
"""

import numpy as np

from ..errors import count, first_few
from ..io.columns import InputTable
from ..io.numbers import has_lost_digits
from ..io.template import PAIR_COLUMNS, Template
from ..metrics.arrays import Array, unordered_key

SHEET_ROWS = 1 << 20  # all that a spreadsheet holds


def sort_pairs(first: Array, second: Array, images: int) -> tuple[Array, Array]:
    """Sorted keys of unordered pairs, and their rows.

    Equal keys are ordered by direction, so that where a template has both (a, b) and (b, a),
    each gets the score that was written for it.
    """
    keys = 2 * unordered_key(first, second, images) + (first > second)
    rows = np.argsort(keys)
    ordered = keys.take(rows)
    if (ordered[1:] == ordered[:-1]).any():  # repeats keep their order, by a far slower sort
        rows = np.argsort(keys, kind="stable")
    return ordered // 2, rows


def _occurrences(keys: Array, among: Array) -> Array:
    return np.searchsorted(among, keys, "right") - np.searchsorted(among, keys, "left")


def _surplus(keys: Array, among: Array) -> Array:
    """The places of the sorted keys that are left, once each key of `among` has cancelled one."""
    earlier_twins = np.arange(len(keys)) - np.searchsorted(keys, keys)
    return np.flatnonzero(earlier_twins >= _occurrences(keys, among))


def match_pairs(table: InputTable, template: Template) -> tuple[Array, list[str]]:
    """The table's row for each pair of the template; or else what is wrong with the table."""
    columns = [table.fields[name] for name in PAIR_COLUMNS]
    if all(map(template.index.spells, (template.first, template.second), columns)):
        return np.arange(len(table)), []  # the usual case, which needs no lookup
    first, second = map(template.index.find, columns)
    is_known = (first >= 0) & (second >= 0)
    known, unknown = np.flatnonzero(is_known), np.flatnonzero(~is_known)
    wanted, places = sort_pairs(template.first, template.second, len(template.ids))
    given, order = sort_pairs(first[known], second[known], len(template.ids))
    rows = known[order]
    if not len(unknown) and np.array_equal(wanted, given):
        matched = np.empty_like(rows)
        matched[places] = rows
        return matched, []
    surplus = _surplus(given, wanted)
    is_listed = _occurrences(given[surplus], wanted) > 0
    extra = np.union1d(unknown, rows[surplus[~is_listed]])
    repeats = surplus[is_listed]
    twins = np.sort(np.column_stack([rows[repeats - 1], rows[repeats]]))
    missing = np.sort(places[_surplus(wanted, given)])
    return rows, _problems(table, template, extra, twins[np.argsort(twins[:, 1])], missing)


def _problems(
    table: InputTable, template: Template, extra: Array, twins: Array, missing: Array
) -> list[str]:
    problems = []
    if len(extra):
        unpadded = {word.lstrip("0") for word in template.ids if word.startswith("0")}
        given = [table.text(name, extra[0]) for name in PAIR_COLUMNS]
        if any(map(has_lost_digits, given)):
            problems.append(
                f"Ids in {' or '.join(PAIR_COLUMNS)} have lost digits, as when a spreadsheet "
                "rounds long numbers. Start again from the template, and keep the ids as text."
            )
        elif any(word in unpadded and word not in template.index for word in given):
            problems.append(
                "Ids have lost their leading zeros. Keep them as text: in pandas, read the "
                "template with dtype=str."
            )
        elif 2 * len(extra) > len(table) and 2 * len(missing) > len(template):
            problems.append(
                "Most of its pairs are not in this template, so it was probably made from the "
                "other phase's template. Start from the template of this phase."
            )
        problems.append(
            f"{count(len(extra), 'extra pair')}, not in the template: "
            f"{table.cite(extra, *PAIR_COLUMNS)}. Remove or correct them."
        )
    if len(twins):
        examples = (
            f"{table.unit}s {table.lines[a]} and {table.lines[b]} ({table.show(a, *PAIR_COLUMNS)})"
            for a, b in twins
        )
        problems.append(
            f"{count(len(twins), 'repeated pair')}: {first_few(examples, len(twins))}. Keep one "
            "row for each row of the template."
        )
    if len(missing):
        examples = (f"template line {row + 2} ({template.describe(row)})" for row in missing)
        fix = "Add a score for each."
        if len(table) + 1 == SHEET_ROWS:
            fix += " A spreadsheet cuts files off at this length."
        problems.append(
            f"{count(len(missing), 'missing pair')}: {first_few(examples, len(missing))}. {fix}"
        )
    return problems
