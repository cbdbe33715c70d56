"""The stored table that says which steps each run repeats."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import pandas as pd

type StepStatus = Literal["redone", "fixed", "unverified"]


class StepRow(NamedTuple):
    """One step. An unverified step is fixed, because no known call reproduces its output."""

    step: str
    status: StepStatus
    detail: str


def create_step_table(rows: Iterable[tuple[str, StepStatus, str]]) -> pd.DataFrame:
    """Return the rows in a form that h5ad and zarr can store."""
    table = pd.DataFrame(list(rows), columns=list(StepRow._fields), dtype=object)
    return table.set_axis(table.index.astype(str).astype(object))


def summarize_step_table(table: pd.DataFrame) -> str:
    """Return one line such as "redone: neighbors, Leiden; fixed: embedding"."""
    names = table.groupby("status")["step"].agg(", ".join)
    return "; ".join(f"{status}: {names[status]}" for status in ("redone", "fixed", "unverified") if status in names)


def derive_format_1_steps(record: Mapping[str, Any]) -> pd.DataFrame:
    """Return the table of a record of format 1, which has only `params` and `recipe`."""
    params, recipe = record["params"], record["recipe"]
    algorithm, refit = recipe["algorithm"], params.get("refit")
    if algorithm == "external":
        return create_step_table([EXTERNAL_STEP])
    rows: list[tuple[str, StepStatus, str]] = []
    if params.get("preprocess") is not None:
        rows.append(("preprocess", "redone", params["preprocess"]))
    elif refit is not None:
        rows.append(("gene selection", "fixed", "the genes of the stored PCA"))
        if refit == "impute":
            rows.append(("imputation", "redone", "with the stored parameters"))
        if recipe["representation"].startswith("obsm"):
            rows.append(("PCA", "redone", f"{recipe['n_dimensions']} components"))
    elif algorithm == "leiden" and "neighbors" not in recipe:
        rows.append(("graph", "fixed", f"obsp[{recipe['graph_key']!r}]"))
    elif algorithm != "callable":
        rows.append(("embedding", "fixed", recipe.get("representation", "the stored coordinates")))
    if "neighbors" in recipe:
        rows.append(("neighbors", "redone", f"n_neighbors={recipe['neighbors']['n_neighbors']}"))
    name, parameter = {"leiden": ("Leiden", "resolution"), "kmeans": ("k-means", "n_clusters")}.get(
        algorithm, ("function", "name")
    )
    return create_step_table([*rows, (name, "redone", f"{parameter}={recipe[parameter]}")])


EXTERNAL_STEP = StepRow("clustering", "unverified", "the runs come from another program")
