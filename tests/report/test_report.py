import base64
import json
import re
import shutil

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import fairverify
from fairverify.scoring import job as scoring_job
from support import DEV, MARKUP, ROOT, SAMPLE, platform_input, put


def on_the_platform(predictions, reference, folder):
    """The page that a participant gets."""
    inputs = platform_input(folder / "in", reference, {"predictions.csv": predictions})
    assert scoring_job.run(inputs, folder / "out") == 0
    return (folder / "out/detailed_results.html").read_text()


def test_real_scores_in_a_browser(voices, tmp_path, cli, browse):
    folder = shutil.copytree(voices / "reference", tmp_path / "reference")
    protocol = json.loads((folder / "protocol.json").read_text())
    put(
        folder / "protocol.json",
        json.dumps(protocol | {"names": {"Gender": {"f": MARKUP, "m": "\u7537"}}}),
    )
    cli("score", voices / "predictions.csv", "--reference", folder, "--report", tmp_path / "r.html")
    page = browse(tmp_path / "r.html")
    assert page.locator("img").count() == 9
    text = page.inner_text("body")
    assert MARKUP in text
    assert re.search(r"\(EER\)\s+2\.40%", text)


def test_the_demo_report_repeats_and_overwrites_nothing(tmp_path, cli, monkeypatch, browse):
    monkeypatch.chdir(tmp_path)
    cli("demo")
    cli("demo")
    first = tmp_path / "fairverify-demo.html"
    assert first.read_bytes() == (tmp_path / "fairverify-demo-2.html").read_bytes()
    assert "female, dark" in browse(first).inner_text(".finding")
    assert "--force" in cli("demo", "--report", first, status=2).stderr


@pytest.mark.parametrize(
    "scores", [[1] * 10, [1] * 6 + [0] * 4, [0] * 6 + [1] * 4, [1e-300 * i for i in range(10)]]
)
def test_degenerate_scores_still_get_a_report(scores, worked, cli):
    pd.read_csv(worked / "predictions.csv").assign(SCORE=scores).to_csv(worked / "p.csv")
    out = cli(
        "score",
        worked / "p.csv",
        "--reference",
        worked / "reference",
        "--report",
        worked / "r.html",
        "--details",
        "--json",
    )
    assert json.loads(out.stdout)["rates"]["tar_at_fmr"][0]["tar"] is None
    assert not re.search(r"\bnan\b", re.sub(r"base64,[^\"]*", "", (worked / "r.html").read_text()))


def test_the_public_report_has_no_small_cell(tmp_path):
    folder = shutil.copytree(DEV, tmp_path / "reference")
    images = pd.read_csv(folder / "images.csv", dtype=str)
    images.loc[images.SUBJECT_ID == "1", "AGE"] = "centenarian"
    images.to_csv(folder / "images.csv", index=False)
    with pytest.warns(fairverify.FairverifyWarning):
        result = fairverify.score(SAMPLE, folder, details=True)
    public = on_the_platform(pd.read_csv(SAMPLE).to_csv(), folder, tmp_path)
    assert "centenarian" not in public
    assert "threshold" not in public and public.count("<img") == 2
    shown = len(re.findall("<td style=", public))
    cells = [
        g["pairs"]
        for side in result.to_dict()["breakdown"].values()
        for row in side["by_condition"]
        for g in row["groups"]
    ]
    assert 0 < shown == sum(pairs >= 100 for pairs in cells) < sum(pairs > 0 for pairs in cells)


def test_a_small_reference_gets_only_the_three_scores(worked, tmp_path):
    page = on_the_platform(
        (worked / "predictions.csv").read_bytes(), worked / "reference", tmp_path
    )
    assert "0.281250" in page
    assert not re.search("GENDER|GLASSES|ann1|<table|<img", page)


def test_a_failed_report_costs_no_scores(worked, tmp_path, monkeypatch):
    monkeypatch.setattr(scoring_job, "public_document", lambda _: 1 / 0)
    inputs = platform_input(
        tmp_path / "in",
        worked / "reference",
        {"predictions.csv": (worked / "predictions.csv").read_bytes()},
    )
    assert scoring_job.run(inputs, tmp_path / "out") == 0
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["scores.txt"]


def test_the_notebook_runs():
    notebook = nbformat.read(ROOT / "starting_kit/getting_started.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": ROOT / "starting_kit"}}).execute()
    outputs = [out for cell in notebook.cells for out in cell.get("outputs", ())]
    assert "28,000 pairs" in outputs[-1].text and "simulated" in outputs[0].text
    assert any("female, dark" in out.get("data", {}).get("text/html", "") for out in outputs)


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_one_chosen_pair_does_not_light_up_the_public_heat_map(tmp_path):
    frame = pd.read_csv(SAMPLE).assign(SCORE=1)
    frame.loc[0, "SCORE"] = 0
    page = on_the_platform(frame.to_csv(), DEV, tmp_path)
    assert max(map(float, re.findall(r"rgba\(230,130,0,([\d.]+)", page))) < 0.1


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_the_public_charts_have_no_more_digits_than_the_tables(tmp_path):
    frame = pd.read_csv(SAMPLE).assign(SCORE=1)
    frame.loc[:3, "SCORE"] = 0
    page = on_the_platform(frame.to_csv(), DEV, tmp_path)
    charts = [base64.b64decode(data).decode() for data in re.findall('base64,([^"]+)', page)]
    figures = re.findall(r">0\.(\d+)</text>", "".join(charts))
    assert figures and max(map(len, figures)) <= 6
