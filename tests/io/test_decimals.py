"""Every score is read, and written, as exactly the double that float() gives."""

import decimal
import math

import numpy as np
import pytest

import fairverify
from support import packed_scores, put


@pytest.fixture(params=["\n", "\n\n"], ids=["regular", "with blank lines"])
def read(request, tmp_path):
    def read(texts):
        rows = ["TEMPLATE_ID1;TEMPLATE_ID2;SCORE", *(f"a;{n};{t}" for n, t in enumerate(texts))]
        path = put(tmp_path / "predictions.csv", request.param.join(rows))
        return np.array(packed_scores(path, path))

    return read


@pytest.fixture
def check(read):
    def check(texts):
        assert read(texts).tobytes() == np.array([float(text) for text in texts]).tobytes()

    return check


@pytest.mark.parametrize(
    "form", ["%r", "%.17f", "%.4f", "%.18e", "%.25f", "%g", "%+.15E", " %.0f "]
)
def test_every_bit_equals_float(form, check):
    rng = np.random.default_rng(0)
    for spread in (0, 3, 40):
        values = rng.standard_normal(8000) * 10.0 ** rng.integers(-spread, spread + 1, 8000)
        check([form % value for value in values.tolist()])


def test_decimals_next_to_the_midpoint_of_two_doubles(check):
    texts = []
    with decimal.localcontext(prec=80):
        for value in [*np.random.default_rng(1).random(8000).tolist(), 0.5 - 2**-54, 0.25]:
            middle = (decimal.Decimal(value) + decimal.Decimal(math.nextafter(value, 2))) / 2
            texts.append(f"{middle:.18e}")
    check(texts)


def test_edges(check):
    check(
        [
            "0.00000000000000001234",
            "9007199254740993",
            "9999999999999999999",
            "18446744073709551616",
            "1e23",
            "5e-324",
            "1.7976931348623157e308",
            "-0.0",
            ".5",
            "5.",
            "1e-400",
            "1e0005",
        ]
    )


@pytest.mark.parametrize(
    "text", ["", ".", "-", "e5", "1e", "1_0", "0x10", "nan", "1.2.3", "1 2", "1,2.3", "5%"]
)
def test_other_text_is_not_a_number(text, read):
    with pytest.raises(fairverify.SubmissionError, match="1 row without a finite number"):
        read(["1", text])


@pytest.mark.parametrize("digits", [0, 3, 9, 12])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e3])
def test_written_scores_read_back_exactly(digits, scale, check):
    values = np.append(
        (np.random.default_rng(0).uniform(-9, 9, 3000) * scale).round(digits), [0, -0.0, 1]
    )
    check(list(map(repr, values.tolist())))
