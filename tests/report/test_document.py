"""One list of sections makes the text, the page and the paper."""

import subprocess
import sys
from dataclasses import dataclass, replace

import pytest
from matplotlib.figure import Figure

import fairverify
from fairverify.metrics.shapes import Interval
from fairverify.report.document import (
    FULL,
    PAGE,
    Card,
    Chart,
    Document,
    Noted,
    Paragraph,
    Picture,
    Rows,
    Section,
    Table,
    Warnings,
    Wording,
    only,
    tight,
)
from fairverify.report.drawing import Dot, Panel, dot_chart
from fairverify.report.formats import share
from fairverify.report.result import Reported
from fairverify.scoring.local import tables
from fairverify.scoring.sections import public_document
from support import DEV, MARKUP, SAMPLE


@dataclass(frozen=True)
class Example(Reported):
    blocks: list

    def document(self):
        return Document("An example", self.blocks)


def page_of(result, folder):
    result.write_report(folder / "page.html")
    return (folder / "page.html").read_text()


def test_each_medium_shows_its_share_of_one_list(tmp_path):
    table = Table(["Group", "Rate"], [["a", Noted("5%", "4% to 6%")]], name="rates")
    chart = Chart("A line.", lambda figure: figure.subplots().plot([1, 2]), name="line")
    result = Example(
        [
            Wording(True, "A gap.", "It is wide."),
            Warnings(["Few people."]),
            Section("Who is worse off?", [tight("The rates:", table), chart], FULL),
            only(PAGE, "For the page."),
            Rows("digits", [{"group": "=a", "rate": 0.0512}]),
        ]
    )
    assert str(result) == "A gap. It is wide."
    assert result.text(details=True) == f"{result}\n\nThe rates:\nGroup  Rate\na      5% (4% to 6%)"
    page = page_of(result, tmp_path)
    for text in ("A gap.", "Few people.", "<h2>Who is", "4% to 6%", "<img", "For the page."):
        assert text in page
    assert "Few people." in result._repr_html_() and "<table" not in result._repr_html_()
    result.write_paper(tmp_path / "paper")
    files = {path.name: path for path in (tmp_path / "paper").iterdir()}
    assert set(files) == {"paper.tex", "rates.tex", "line.pdf", "digits.csv", "warnings.csv"}
    assert files["digits.csv"].read_text() == "group,rate\n' =a,0.0512\n"
    assert "Who is worse off? (rates) Read warnings.csv" in files["paper.tex"].read_text()


def test_what_is_empty_is_left_out(tmp_path):
    empty = [None, "", Table(["Group"], [], "A caption.", name="t"), Rows("r", []), Warnings([])]
    result = Example(["First.", Section("A title", [*empty, tight(*empty)]), "Last."])
    assert str(result) == "First.\n\nLast."
    assert "<p>First.</p><p>Last.</p>" in page_of(result, tmp_path)
    result.write_paper(tmp_path / "paper")
    assert [path.name for path in (tmp_path / "paper").iterdir()] == ["paper.tex"]


def test_text_stays_text_in_every_block(tmp_path):
    text = f'"{MARKUP}'
    blocks = [
        text,
        Paragraph(text, wrap=False),
        Wording(False, text, text),
        Warnings([text]),
        Table([text, Noted(text, text)], [[text], [text, Noted(text, text, 0.5)]], text),
        Card(text, text, [text]),
        Chart(text, lambda figure: None, alt=text),
        Picture(text, lambda: b"", text),
        Picture(text, lambda: text, text),
    ]
    result = Example([Section(text, blocks), Section(text, blocks, layout="folded")])
    assert MARKUP not in page_of(result, tmp_path) + result._repr_html_()


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_a_new_row_reaches_the_text_the_page_and_the_paper_but_not_the_public(
    tmp_path, monkeypatch
):
    result = fairverify.score(SAMPLE, DEV, details=True)
    table = tables.overall_table(result._detailed.assessment.rates)
    longer = replace(table, rows=[*table.rows, ["Novelty", "1"]])
    monkeypatch.setattr(tables, "overall_table", lambda _: longer)
    result.write_paper(tmp_path / "paper")
    assert "Novelty" in result.text(details=True)
    assert "Novelty" in page_of(result, tmp_path)
    assert "Novelty" in (tmp_path / "paper/overall.tex").read_text()
    assert "Novelty" not in repr(public_document(result._detailed.assessment))


@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize("rate", [None, 0, 0.02])
def test_a_chart_of_estimates_takes_undefined_rates_and_wide_intervals(rate, is_log):
    dots = [Dot("a", rate, None, remark=", lowest"), Dot("tiny", 0, Interval(0, 1))]
    dot_chart(Panel("FMR", dots, share, is_log=is_log)).draw(figure := Figure())
    (axes,) = figure.axes
    written = [text.get_text() for text in axes.texts]
    assert written == [f"{share(rate)}, lowest"] * (rate is not None) + ["0%"]
    assert axes.get_xlim()[1] == pytest.approx(0.11 if rate else 1.1)


def test_text_needs_no_plotting_library():
    program = (
        "import sys, fairverify; reference = fairverify.Reference.load(sys.argv[2]);"
        "str(fairverify.score(sys.argv[1], reference)); assert 'scipy' not in sys.modules;"
        "fairverify.score(sys.argv[1], reference).text(True);"
        "assert not {'matplotlib', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, SAMPLE, DEV], check=True)
