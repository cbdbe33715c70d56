"""The elements of the report. The template has one macro for each, and escapes all text."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import pandas as pd

VERDICT_CLASSES = {"holds": " positive", "separated": " positive", "borderline": "", "too few cells to tell": ""}
PNG_DPI, CSS_PIXELS_PER_INCH = 150, 96


class Block(NamedTuple):
    """The name of a macro in the template, and its arguments."""

    macro: str
    arguments: tuple[Any, ...]


@dataclass
class Section:
    """A heading, its content and its subsections."""

    title: str
    blocks: list[Block] = field(default_factory=list)
    subsections: list[Section] = field(default_factory=list)


class Column(NamedTuple):
    """The header of a table column, its definition, and the function that formats a value."""

    header: str
    definition: str = ""
    format_value: Callable[[Any], str] = str


class Cell(NamedTuple):
    """The text of a table cell, its CSS class, and the intensity of its background from 0 to 1."""

    text: str
    css_class: str = ""
    shade: float = 0


def create_paragraph(text: str, css_class: str = "") -> Block:
    """Return a paragraph."""
    return Block("render_paragraph", (text, css_class))


def create_list(items: Iterable[str]) -> Block:
    """Return a bulleted list."""
    return Block("render_list", (list(items),))


def create_definitions(definitions: Mapping[str, str]) -> Block:
    """Return a list of terms and their definitions."""
    return Block("render_definitions", (definitions,))


def create_table(
    table: pd.DataFrame, columns: Mapping[Any, Column], index_header: str = "", *, shaded_columns: Iterable[Any] = ()
) -> Block:
    """Return the `columns` that `table` has, followed by their definitions. With `index_header`, the index is shown."""
    columns = {name: column for name, column in columns.items() if name in table}
    shaded_columns = set(shaded_columns)
    classes = {name: "" if table[name].dtype.kind in "fiu" else "text" for name in columns}

    def create_cell(name: Any, value: Any) -> Cell:
        if pd.isna(value):
            return Cell("")
        css_class = classes[name] + (VERDICT_CLASSES.get(value, " negative") if name == "verdict" else "")
        return Cell(columns[name].format_value(value), css_class, round(value, 2) if name in shaded_columns else 0)

    rows = [
        (label, list(map(create_cell, columns, values, strict=True)))
        for label, *values in table[list(columns)].itertuples()
    ]
    headers = [Cell(column.header, classes[name]) for name, column in columns.items()]
    definitions = {column.header: column.definition for column in columns.values() if column.definition}
    return Block("render_table", (index_header, headers, rows, definitions))


def create_figure(caption: str, *axes: Any) -> Block:
    """Return the figures of `axes` side by side, and close them."""
    images = []
    for ax in axes:
        buffer = io.BytesIO()
        ax.figure.savefig(buffer, format="png", dpi=PNG_DPI)
        images.append((base64.b64encode(buffer.getvalue()).decode(), ax.figure.get_figwidth() * CSS_PIXELS_PER_INCH))
        plt.close(ax.figure)
    return Block("render_figure", (images, caption))
