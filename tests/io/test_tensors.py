"""The public functions take torch's tensors as a model gives them."""

import numpy as np
import pandas as pd
import pytest

import fairverify

torch = pytest.importorskip("torch")

PEOPLE = np.arange(60) // 3
# Multiples of 1/64 are exact in bfloat16.
VECTORS = np.random.default_rng(0).integers(-64, 64, (60, 8)) / 64
FORMS = {
    "bfloat16": lambda values: torch.tensor(values).bfloat16(),
    "gradient": lambda values: torch.tensor(values, dtype=torch.float32, requires_grad=True) * 1,
    "parameter": lambda values: torch.nn.Parameter(torch.tensor(values).bfloat16()),
    "list": lambda values: list(torch.tensor(values).bfloat16().requires_grad_()),
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@each_form
def test_embeddings(form):
    made = fairverify.Embeddings(list(torch.arange(60)), form(VECTORS), form(VECTORS[:, 0]))
    assert made.ids == list(map(str, range(60)))
    assert np.array_equal(made.vectors, VECTORS) and np.array_equal(made.offsets, VECTORS[:, 0])


def test_embeddings_keep_a_copy_and_its_type():
    tensor = torch.tensor(VECTORS).half()
    made = fairverify.Embeddings(range(60), tensor)
    tensor.zero_()
    assert made.vectors.dtype == np.float16 and np.array_equal(made.vectors, VECTORS)


def test_a_series_of_tensors():
    cells = pd.Series([None] * 60).map(lambda _: torch.ones(8).bfloat16())
    assert np.array_equal(fairverify.Embeddings(range(60), cells).vectors, np.ones((60, 8)))


@each_form
@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_evaluate(form):
    plain = fairverify.evaluate(VECTORS, people=PEOPLE, groups=PEOPLE % 2, fmr=0.125, threshold=0.5)
    people, (fmr, threshold) = torch.tensor(PEOPLE), form([0.125, 0.5])
    given = fairverify.evaluate(
        form(VECTORS), people=people, groups=people % 2, fmr=fmr, threshold=threshold
    )
    assert given.to_dict() == plain.to_dict()


@each_form
@pytest.mark.filterwarnings("ignore:Accuracy is")
def test_score_arrays(form):
    columns = {"labels": PEOPLE % 2 * 1.0, "scores": VECTORS[:, 0], "groups": PEOPLE // 10 * 1.0}
    given = fairverify.score_arrays(**{name: form(values) for name, values in columns.items()})
    assert given.scores == fairverify.score_arrays(**columns).scores
