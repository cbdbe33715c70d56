import csv

import pandas as pd
import pytest

from cellaccord.cli._tables import escape_text, write_table


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", " =A1", "+", "-ve", "@x", "\tx", "'x"),
        *("007", "1.10", "0,1", "1-2", "3/4", "1E5", "50%", "SEPT2", "1-Mar", "TRUE", "1" * 16),
    ],
)
def test_text_that_spreadsheets_convert_is_escaped(text):
    assert escape_text(text) == f"'{text}"


@pytest.mark.parametrize("value", ["0", "12", "T/NK", "CD14+ Mono", "AAAC-1", "Müller", "(stays)", "Marrow", "", -1.5])
def test_other_values_are_unchanged(value):
    assert escape_text(value) == value


def test_index_header_and_cells_are_escaped(tmp_path):
    columns = {"=name": pd.Categorical(["1-2", None]), "number": [-0.5, 2]}
    write_table(pd.DataFrame(columns, pd.Index(["0,1", "Müller"], name="cluster")), path := tmp_path / "table.csv")
    assert list(csv.reader(path.read_text("utf-8").splitlines())) == [
        ["\ufeffcluster", "'=name", "number"],
        ["'0,1", "'1-2", "-0.5"],
        ["Müller", "", "2.0"],
    ]
