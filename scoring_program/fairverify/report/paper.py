"""A document as a folder for a paper: LaTeX tables in which text stays text, CSVs and figures."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ..io.outputs import atomic_folder, write_csv, write_text
from .document import PAPER, Cell, Chart, Document, Row, Rows, Table, Warnings, leaves
from .drawing import save_chart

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


def write_rows(path: Path, rows: Sequence[Row], force: bool = False) -> None:
    write_csv(path, list(rows[0]), (row.values() for row in rows), force=force)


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


def write_paper(document: Document, folder: Path) -> None:
    """Each table is a bare `tabular`, and `paper.tex` shows them all, and then the charts."""
    blocks = list(leaves(PAPER, document.blocks))
    notices = [text for block in blocks if isinstance(block, Warnings) for text in block.notices]
    advice = " Read warnings.csv before you publish this." if notices else ""
    tables, charts = list[tuple[str, str]](), list[tuple[str, str]]()
    with atomic_folder(folder) as draft:
        if notices:
            write_rows(draft / "warnings.csv", [{"warning": text} for text in notices])
        for block in blocks:
            if isinstance(block, Rows):
                write_rows(draft / f"{block.name}.csv", block.rows)
            elif isinstance(block, Table) and block.name:
                write_text(draft / f"{block.name}.tex", tabular(block))
                caption = rf"\caption{{{escape(block.caption + advice * (not tables))}}}\smallskip"
                tables.append(("table", rf"{caption}\fitted{{\input{{{block.name}}}}}"))
            elif isinstance(block, Chart) and block.name:
                save_chart(block, draft / f"{block.name}.pdf", "pdf")
                picture = rf"\fitted{{\includegraphics{{{block.name}}}}}"
                charts.append(("figure", rf"{picture}\caption{{{escape(block.caption)}}}"))
        body = "".join(
            f"\\begin{{{kind}}}[!htbp]\\centering\n{content}\n\\end{{{kind}}}\n"
            + "\\clearpage\n" * (place % _FLOATS == 0)
            for place, (kind, content) in enumerate(tables + charts, 1)
        )
        write_text(draft / "paper.tex", f"{_PREAMBLE}{body}\\end{{document}}\n")
