import pytest
from tokens import tokenize


def test_splits_numbers_names_and_symbols():
    assert tokenize(" 9.81m / (s^2)") == [9.81, "m", "/", "(", "s", "^", 2, ")"]


def test_reads_scientific_notation():
    assert tokenize("3e8 1.5e-3") == [3e8, 0.0015]


def test_names_a_stray_character():
    with pytest.raises(ValueError, match="%"):
        tokenize("5 %")
