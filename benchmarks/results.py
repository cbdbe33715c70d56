"""The results file, and the tables that are generated from it. Run this script to update them.

A table in a Markdown file is the text between the comments `results: NAME` and `end of results`. It shows the latest
record of each key.
"""

import json
import platform
import re
import subprocess
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
RESULTS_PATH = ROOT / "benchmarks" / "results.jsonl"
TABLE_PATTERN = re.compile(r"(<!-- results: (.+?) -->\n).*?(<!-- end of results -->)", re.DOTALL)


def record_result(table, key, values):
    """Append and print one row. `key` has the columns that identify it, and `values` the measured ones."""
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
    record = {"table": table, "key": key, "values": values, "commit": commit, "hardware": describe_hardware()}
    with RESULTS_PATH.open("a") as file:
        print(json.dumps(record, default=lambda scalar: scalar.item()), file=file)
    print(*(f"{name}: {format_value(value)}" for name, value in (key | values).items()), sep="; ", flush=True)


def record_rows(table, rows, key_column_count=1):
    """Record dictionaries whose leading columns are the key."""
    for row in rows:
        columns = list(row.items())
        record_result(table, dict(columns[:key_column_count]), dict(columns[key_column_count:]))


def describe_hardware():
    processor = re.search(r"model name.*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{psutil.cpu_count()} cores ({processor[1] if processor else platform.machine()})"
    return f"{cores}, {psutil.virtual_memory().total / 2**30:.0f} GiB"


def format_value(value):
    """Return text with three significant digits, and at most four decimals."""
    match value:
        case None:
            return ""
        case float() if abs(value) < 100:
            return f"{round(value, 4) + 0.0:.3g}"
        case int() | float():
            return f"{value:,.0f}"
    return str(value)


def format_table(records):
    """Return the latest record of each key as Markdown. The commit is a column only if the rows differ in it."""
    latest = list({json.dumps(record["key"]): record for record in records}.values())
    if not latest:
        return "Not measured.\n"
    commits = {record["commit"] for record in latest}
    rows = [record["key"] | record["values"] for record in latest]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([format_value(row.get(column)) for column in columns] for row in rows)]
    caption = "Measured on " + " and ".join(dict.fromkeys(record["hardware"] for record in latest))
    if len(commits) == 1:
        caption += f", at commit {commits.pop()}"
    else:
        cells = ["Commit", "---", *(record["commit"] for record in latest)]
        lines = [[*line, cell] for line, cell in zip(lines, cells, strict=True)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{caption}.\n"


def replace_tables(text):
    """Return Markdown `text` with all of its tables generated again."""
    records = [json.loads(line) for line in RESULTS_PATH.read_text().splitlines()]

    def replace_table(match):
        return f"{match[1]}\n{format_table([record for record in records if record['table'] == match[2]])}\n{match[3]}"

    return TABLE_PATTERN.sub(replace_table, text)


if __name__ == "__main__":
    for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]:
        if TABLE_PATTERN.search(text := path.read_text()):
            path.write_text(replace_tables(text))
