"""LaTeX tables in which text stays text, and a folder of them for a paper."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..io.outputs import atomic_folder, spreadsheet_text, write_csv, write_text
from .table import Cell, Row, Table

_COMMANDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "\\texttt{\\char34}",
    "\u00b1": r"$\pm$",
    "\u2013": "--",
    "\u201c": "``",
    "\u201d": "''",
    "\u2019": "'",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    # Braces keep these from joining into ligatures, or from being an argument of `\\`.
    **{sign: "{" + sign + "}" for sign in "[]*-`"},
}
_PLAIN_LETTERS = "\u00df\u00e6\u00c6\u00f8\u00d8\u0153\u0152\u0142\u0141"


def escape(text: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, so such a letter is written as its code."""

    def one(letter: str) -> str:
        base = unicodedata.normalize("NFD", letter)[0]
        is_latin = letter in _PLAIN_LETTERS or (ord(letter) < 0x17F and " " <= base <= "~")
        return _COMMANDS.get(letter) or (letter if is_latin else f"{{[}}U+{ord(letter):04X}]")

    return "".join(map(one, " ".join(text.split())))


def tabular(table: Table) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return " & ".join(escape(str(cell)) for cell in cells) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    top = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(table.header), r"\midrule"]
    return "\n".join([*top, *map(line, table.rows), r"\bottomrule", r"\end{tabular}%", ""])


class Drawing(NamedTuple):
    caption: str
    draw: Callable[[Any], None]  # on a matplotlib figure
    size: tuple[float, float] = (4.4, 4.4)  # in inches
    alt: str = ""


def write_rows(path: Path, rows: Sequence[Row], force: bool = False) -> None:
    """As a CSV that is safe to open in a spreadsheet."""
    cells = (
        [spreadsheet_text(value) if isinstance(value, str) else value for value in row.values()]
        for row in rows
    )
    write_csv(path, list(rows[0]), cells, force=force)


_FLOATS = 12  # LaTeX stops when too many are waiting for a page
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\newsavebox\content
\newcommand\fitted[1]{\sbox\content{#1}%
  \ifdim\wd\content>\linewidth\sbox\content{\resizebox{\linewidth}{!}{\usebox\content}}\fi
  \ifdim\dimexpr\ht\content+\dp\content>.84\textheight
    \resizebox*{!}{.84\textheight}{\usebox\content}\else\usebox\content\fi}
\begin{document}
"""


def write_paper(
    folder: Path,
    tables: Mapping[str, Table],
    data: Mapping[str, Sequence[Row]],
    figures: Mapping[str, Drawing],
    warnings: Sequence[str],
) -> None:
    """Each table as a bare `tabular`, the full figures as CSV, and `paper.tex` to show them.

    What has no rows is left out. The first table's caption points to any warnings.
    """
    from .drawing import canvas

    tables = {name: table for name, table in tables.items() if table.rows}
    data = {**data, "warnings": [{"warning": text} for text in warnings]}
    advice = " Read warnings.csv before you publish this." if warnings else ""
    floats = []
    with atomic_folder(folder) as draft:
        for place, (name, table) in enumerate(tables.items()):
            write_text(draft / f"{name}.tex", tabular(table))
            text = table.caption if place else table.caption + advice
            caption = rf"\caption{{{escape(text)}}}\smallskip"
            floats.append(("table", rf"{caption}\fitted{{\input{{{name}}}}}"))
        for name, rows in data.items():
            if rows:
                write_rows(draft / f"{name}.csv", rows)
        for name, (caption, draw, size, _) in figures.items():
            with canvas(*size) as figure:
                draw(figure)
                figure.savefig(draft / f"{name}.pdf", metadata={"CreationDate": None})
            picture = rf"\fitted{{\includegraphics{{{name}}}}}"
            floats.append(("figure", rf"{picture}\caption{{{escape(caption)}}}"))
        body = "".join(
            f"\\begin{{{kind}}}[!htbp]\\centering\n{content}\n\\end{{{kind}}}\n"
            + "\\clearpage\n" * (place % _FLOATS == 0)
            for place, (kind, content) in enumerate(floats, 1)
        )
        write_text(draft / "paper.tex", f"{_PREAMBLE}{body}\\end{{document}}\n")
