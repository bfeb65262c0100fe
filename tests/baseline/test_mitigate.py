import numpy as np
import pytest

import fairverify
from fairverify.inputs.embeddings import Embeddings
from fairverify.mitigation.correction import Correction
from fairverify.mitigation.fitting import PARTS, Training, candidates
from support import put, run_cli, run_json

SUBJECT = np.arange(240).repeat(4)
GROUP = (SUBJECT % 3 == 0).astype(int)


def simulated(crowding, wrong_labels=0):
    """Simulated vectors, in which the smaller group's people are crowded around one direction."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(240, 48))[SUBJECT] + 0.9 * rng.normal(size=(960, 48))
    vectors[:, 0] += crowding * GROUP
    vectors[: 4 * wrong_labels : 4] = rng.normal(size=(wrong_labels, 48))
    return vectors


def mitigated(folder, vectors, *options):
    rows = "".join(f"{n},{SUBJECT[n]},{GROUP[n]}\n" for n in range(960))
    put(folder / "a.csv", f"TEMPLATE_ID,SUBJECT_ID,G\n{rows}")
    put(folder / "protocol.json", '{"protected": ["G"], "legitimate": []}')
    run_cli("split", folder / "a.csv", "--share", 0.3, "--out", folder / "held")
    np.savez(folder / "e.npz", ids=np.arange(960), embeddings=vectors)
    training = ["--train", folder / "e.npz", "--annotations", folder / "held/train_annotations.csv"]
    found = run_json(
        "mitigate", folder / "e.npz", *training, "--out", folder / "fair.npz", *options
    )
    return found, *(
        fairverify.score(folder / name, folder / "held") for name in ("e.npz", "fair.npz")
    )


@pytest.mark.parametrize("wrong_labels", [0, 6])
def test_a_planted_bias_falls_for_unseen_people(wrong_labels, tmp_path):
    found, before, after = mitigated(
        tmp_path, simulated(6, wrong_labels), "--save", tmp_path / "c.npz"
    )
    assert found["helped"] and after.bias_negative < before.bias_negative / 2
    assert after.accuracy > before.accuracy
    run_cli(
        "mitigate",
        tmp_path / "e.npz",
        "--correction",
        tmp_path / "c.npz",
        "--out",
        tmp_path / "again.npz",
    )
    assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "fair.npz").read_bytes()
    for source, correction, status, message in (
        ("fair", "c", 1, "corrected already"),
        ("e", "e", 2, "not a correction"),
    ):
        words = [tmp_path / f"{source}.npz", "--correction", tmp_path / f"{correction}.npz"]
        assert (
            message
            in run_cli("mitigate", *words, "--out", tmp_path / "x.npz", status=status).stderr
        )


@pytest.mark.parametrize("wrong_labels", [0, 6])
def test_a_fair_model_is_left_alone(wrong_labels, tmp_path, browse):
    found, before, after = mitigated(
        tmp_path, simulated(0, wrong_labels), "--report", tmp_path / "r.html"
    )
    assert (found["method"], after.scores) == ("no change", before.scores)
    assert "This did not help" in browse(tmp_path / "r.html").inner_text("main")


def test_every_correction_treats_each_image_alone(tmp_path):
    vectors = simulated(6)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    methods = []
    for fitted in candidates(Training(units, SUBJECT, GROUP).only(SUBJECT < 160), set(PARTS), 0):
        fitted.save(tmp_path / "c.npz", force=True)
        correction = Correction.load(tmp_path / "c.npz")
        among = correction.apply(Embeddings(list(map(str, range(960))), vectors))
        alone = correction.apply(Embeddings(["900"], vectors[900:901]))
        assert alone.offsets[0] == pytest.approx(among.offsets[900], abs=1e-12)
        assert alone.vectors[0] == pytest.approx(among.vectors[900], abs=1e-7)
        methods.append(fitted.method)
        if fitted.method == "cohort 0.5":
            nearest = sorted(units[900] @ other for other in units[SUBJECT < 160])[-10:]
            assert alone.offsets[0] + fitted.shift == pytest.approx(np.mean(nearest) / 2, abs=1e-6)
    assert len(set(methods)) == 27 and "cohort 0.5" in methods
