"""LaTeX tables in which text stays text, and a folder of them for a paper."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..kit.outputs import atomic_folder, spreadsheet_text, write_csv, write_text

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


@dataclass(frozen=True)
class PaperTable:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # how many columns on the left hold names

    def latex(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(map(escape, cells)) + r" \\"

        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        top = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(self.header), r"\midrule"]
        return "\n".join([*top, *map(line, self.rows), r"\bottomrule", r"\end{tabular}%", ""])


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
    tables: Mapping[str, PaperTable],
    data: Mapping[str, Sequence[Mapping[str, Any]]],
    figures: Mapping[str, tuple[str, Callable[[Any], None]]],
) -> None:
    """Each table as a bare `tabular`, the full figures as CSV, and `paper.tex` to show them all.

    A figure is its caption, and a function that draws it.
    """
    from .drawing import canvas

    floats = []
    with atomic_folder(folder) as draft:
        for name, table in tables.items():
            write_text(draft / f"{name}.tex", table.latex())
            caption = rf"\caption{{{escape(table.caption)}}}\smallskip"
            floats.append(("table", rf"{caption}\fitted{{\input{{{name}}}}}"))
        for name, rows in data.items():
            cells = (
                [spreadsheet_text(v) if isinstance(v, str) else v for v in row.values()]
                for row in rows
            )
            write_csv(draft / f"{name}.csv", list(rows[0]), cells)
        for name, (caption, draw) in figures.items():
            with canvas(4.4, 4.4) as figure:
                draw(figure)
                figure.savefig(draft / f"{name}.pdf", metadata={"CreationDate": None})
            picture = rf"\fitted{{\includegraphics{{{name}}}}}"
            floats.append(("figure", rf"{picture}\caption{{{escape(caption)}}}"))
        body = "".join(
            f"\\begin{{{kind}}}[!htbp]\\centering\n{content}\n\\end{{{kind}}}\n"
            for kind, content in floats
        )
        write_text(draft / "paper.tex", f"{_PREAMBLE}{body}\\end{{document}}\n")
