import json

import numpy as np
import pandas as pd
import pytest

import fairverify
from fairverify.demo.simulate import Verifier
from support import DEV, put


@pytest.fixture(scope="session")
def voices(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    trials = pd.read_csv(shared / "data/scores/resnetse34v2_H-eval_scores.csv.xz", dtype=str).iloc[
        :, :3
    ]
    trials.columns = ["TEMPLATE_ID1", "TEMPLATE_ID2", "SCORE"]
    images = pd.DataFrame(
        {"TEMPLATE_ID": pd.concat([trials.TEMPLATE_ID1, trials.TEMPLATE_ID2]).unique()}
    )
    images["SUBJECT_ID"] = images.TEMPLATE_ID.str[:7]
    speakers = pd.read_csv(shared / "data/scores/vox1_meta.csv", sep="\t", index_col=0)
    put(folder / "reference/images.csv", images.join(speakers, on="SUBJECT_ID").to_csv(index=False))
    text = trials.to_csv(index=False)
    put(folder / "reference/pairs.csv", text)
    put(folder / "predictions.csv", text)
    put(
        folder / "reference/protocol.json",
        '{"protected": ["Gender"], "legitimate": ["Nationality"]}',
    )
    expected = {
        "accuracy": 0.9970286999710394,
        "bias_positive": 0.0015510601043598868,
        "bias_negative": 0.0007327657722026197,
    }
    put(folder / "expected.json", json.dumps(expected))
    return folder


@pytest.fixture(scope="module")
def reference():
    return fairverify.Reference.load(DEV)


@pytest.fixture(scope="module")
def fair(reference):
    return Verifier().scores(reference.people, 0.0, np.random.RandomState(2))
