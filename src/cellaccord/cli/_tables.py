"""CSV files whose names a spreadsheet reads as text."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Spreadsheets evaluate or convert these. A small integer without a leading zero is displayed unchanged.
CONVERTED_TEXT = re.compile(
    rf"""
    (?!(0|[1-9]\d{{0,10}})$)
    (
        \s*[=+\-@'].* | [\t\r\n].*                            # formulas, and the escape character itself
      | (?=.*\d)[\d\s.,:/%$€£()+-]+(e[+-]?\d+|[ap]m)?         # numbers, dates and times
      | {_MONTH}[\s/.-]*\d+ | \d+[\s/.-]*{_MONTH}[\s/.\d-]*   # dates such as SEPT2
      | true | false | \#.*
    )
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def escape_text(value: Any) -> Any:
    """Prefix an apostrophe to a string that a spreadsheet would read as a formula, a number or a date."""
    return f"'{value}" if isinstance(value, str) and CONVERTED_TEXT.fullmatch(value) else value


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write `table` with its index, if that is named. Excel needs the byte order mark to detect UTF-8."""
    table = table.reset_index(drop=table.index.name is None, allow_duplicates=True)
    columns = [
        column if pd.api.types.is_numeric_dtype(column) else column.map(escape_text) for _, column in table.items()
    ]
    header = [escape_text(str(name)) for name in table.columns]
    pd.concat(columns, axis=1).to_csv(path, header=header, index=False, encoding="utf-8-sig")
