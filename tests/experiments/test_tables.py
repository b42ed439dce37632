import csv

import numpy as np
import pandas as pd

from echolens.experiments.tables import write_rows, write_samples


def test_numbers_keep_every_digit_and_a_missing_one_is_empty(tmp_path):
    values = np.random.default_rng(0).standard_normal(50) * 10.0 ** np.arange(-25, 25)
    values[3] = np.nan
    write_samples(tmp_path / "a.csv", [("t", np.arange(50.0)), ("x", values)])
    assert (tmp_path / "a.csv").read_text().splitlines()[4] == "3,"
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "a.csv")["x"], values)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "@SUM(A1)", " +x", 'a,"b"\r=c', "<script>µ"]
    write_samples(tmp_path / "a.csv", [(name, [0]) for name in names])
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert next(csv.reader(file)) == ["'=1+1", "'@SUM(A1)", "' +x", 'a,"b"\r=c', "<script>µ"]


def test_a_negative_number_stays_a_number_and_a_formula_stays_text(tmp_path):
    write_rows(tmp_path / "a.csv", "abcd", [{"a": -1.5, "b": "=1+1", "c": [1, None]}])
    assert (tmp_path / "a.csv").read_text() == 'a,b,c,d\n-1.5,\'=1+1,"[1, null]",\n'
