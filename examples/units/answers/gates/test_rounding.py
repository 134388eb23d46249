import pytest
from rounding import rounded


@pytest.mark.parametrize(
    ("value", "text"), [(14.0, "14"), (2 / 3, "0.6667"), (299792458, "299,800,000"), (1e-7, "0.0000001"), (-0.0, "0")]
)
def test_keeps_four_significant_digits(value, text):
    assert rounded(value) == text
