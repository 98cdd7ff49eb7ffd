"""The guard against spreadsheet formulas."""

import pytest

from pymln.support.spreadsheets import inert


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", "  =1", "\n=1", "\tx", "\rx", "-", "-1e5"])
def test_what_might_run_gets_an_apostrophe(text):
    assert inert(text) == "'" + text


@pytest.mark.parametrize("value", ["", "a=b", " a", "-1", "+2.5", -7])
def test_names_and_plain_numbers_stay(value):
    assert inert(value) == str(value)
