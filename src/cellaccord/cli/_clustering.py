"""The reference clustering and the UMAP that the commands compute for data that has none."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from anndata.acc import A

import cellaccord as ca

from ._console import configure_logging
from ._formatting import format_names

HARMONY_KEYS, PCA_KEYS = ("X_pca_harmony", "pca_harmony"), ("X_pca", "pca")
RESULT_SLOTS = ("obsm", "varm", "obsp", "uns")
N_NEIGHBORS, N_ITERATIONS = 15, 2


class ClusteringOptions(NamedTuple):
    """The options of `--cluster`."""

    resolution: float | None = None
    layer: str | None = None
    use_rep: str | None = None
    batch_key: str | None = None
    preprocess: Callable[[AnnData], AnnData | None] | None = None


def ensure_clustering(adata: AnnData, key: str, options: ClusteringOptions, n_jobs: int | None) -> Any:
    """Add obs[key] if it is missing, and otherwise check that `options` reproduce it. Nothing stored is replaced.

    Return the recipe if it cannot be inferred from `adata`, and otherwise None.
    """
    is_stored = key in adata.obs
    if is_stored and options == ClusteringOptions():
        return None
    own_keys = {key, f"{key}_neighbors", f"{key}_connectivities", f"{key}_distances", f"X_pca_{key}"}
    working_copy = _create_working_copy(adata, excluded_keys=own_keys if is_stored else set())
    source_name, recipe = _cluster_cells(working_copy, key, options, n_jobs)
    labels = working_copy.obs[key]
    if not is_stored:
        adata.obs[key] = labels
        _add_missing_entries(adata, working_copy)
        click.echo(f"Clustered {source_name} into obs[{key!r}].", err=True)
    elif not np.array_equal(pd.factorize(labels)[0], pd.factorize(adata.obs[key])[0]):
        raise ValueError(f"obs[{key!r}] exists, and these options give other clusters. Pass --key with a new name.")
    return recipe


def _create_working_copy(adata: AnnData, *, excluded_keys: set[str]) -> AnnData:
    """Return an AnnData that shares the arrays of `adata`, without the entries in `excluded_keys`."""
    slots: dict[str, Any] = {
        slot: {name: value for name, value in getattr(adata, slot).items() if name not in {*excluded_keys, None}}
        for slot in (*RESULT_SLOTS, "layers")
    }
    obs: pd.DataFrame = adata.obs
    raw = None if adata.raw is None else {"X": adata.raw.X, "var": adata.raw.var}
    return AnnData(adata.X, obs.drop(columns=list(excluded_keys), errors="ignore"), adata.var.copy(), raw=raw, **slots)


def _add_missing_entries(adata: AnnData, source: AnnData, excluded_keys: tuple[str, ...] = ()) -> None:
    for slot in RESULT_SLOTS:
        destination = getattr(adata, slot)
        for name, value in getattr(source, slot).items():
            if name not in destination and name not in excluded_keys:
                destination[name] = value


def _cluster_cells(adata: AnnData, key: str, options: ClusteringOptions, n_jobs: int | None) -> tuple[str, Any]:
    """Write obs[key]. Return the name of the data that was clustered, and the recipe if it cannot be inferred."""
    resolution = 1.0 if options.resolution is None else options.resolution
    graph_key = f"{key}_connectivities"
    if options.layer and (options.use_rep or options.preprocess):
        raise click.UsageError("--layer cannot be combined with --use-rep or --preprocess.")
    if options.preprocess is not None:
        return _cluster_preprocessed_cells(adata, key, resolution, options)
    if options.batch_key is not None:
        obsm_key = _run_harmony(adata, key, options, n_jobs)
    elif not (obsm_key := options.use_rep or ("" if options.layer else _find_key(adata.obsm, HARMONY_KEYS))):
        ca.tl.standard_leiden(adata, resolution, layer=options.layer, key_added=key, n_jobs=n_jobs)
        return ca.get.result_info(adata, key).recipe["embedding"]["source"], None
    _check_unused(adata, uns=[key, graph_key], obsp=[graph_key])
    _run_neighbors(adata, obsm_key, graph_key)
    _run_leiden(adata, key, resolution, graph_key)
    return f"obsm[{obsm_key!r}]", None


def _cluster_preprocessed_cells(
    adata: AnnData, key: str, resolution: float, options: ClusteringOptions
) -> tuple[str, Any]:
    """Cluster the graph that the function writes, or else its coordinates, as each run will."""
    assert options.preprocess is not None
    _check_unused(adata, uns=[key])
    processed = adata.copy()
    processed.obsp.clear()
    initial_obsm = dict(processed.obsm)
    returned = options.preprocess(processed)
    processed = returned if isinstance(returned, AnnData) else processed
    if not processed.obs_names.equals(adata.obs_names):
        raise ValueError("--preprocess removed or reordered cells. Filter cells before clustering, not in it.")
    recipe = None
    if graph_keys := [name for name in processed.obsp if name.endswith("connectivities")]:
        graph_key, source_name = graph_keys[0], f"obsp[{graph_keys[0]!r}]"
        recipe = ca.tl.LeidenRecipe(resolution, graph_key=graph_key)
    else:
        written_keys = [name for name, value in processed.obsm.items() if value is not initial_obsm.get(name)]
        obsm_key = options.use_rep or _find_key(written_keys, HARMONY_KEYS + PCA_KEYS)
        if not obsm_key and len(written_keys) != 1:
            raise ValueError(
                f"--preprocess built no graph, and wrote the obsm keys {format_names(written_keys)}; expected one. "
                "Pass --use-rep with the key that --cluster is to use."
            )
        obsm_key = obsm_key or written_keys[0]
        graph_key, source_name = f"{key}_connectivities", f"obsm[{obsm_key!r}]"
        _check_unused(adata, uns=[graph_key], obsp=[graph_key])
        _run_neighbors(processed, obsm_key, graph_key)
    _run_leiden(processed, key, resolution, graph_key)
    adata.obs[key] = processed.obs[key].array
    for name in list(processed.varm) if not processed.var_names.equals(adata.var_names) else ():
        del processed.varm[name]
    _add_missing_entries(adata, processed, excluded_keys=("log1p", "hvg"))  # Those describe the modified X.
    return f"{source_name} from --preprocess", recipe


def _run_harmony(adata: AnnData, key: str, options: ClusteringOptions, n_jobs: int | None) -> str:
    """Integrate the PCA or `options.use_rep`, and return the obsm key of the result."""
    if options.batch_key not in adata.obs:
        raise KeyError(f"--batch-key {options.batch_key!r} is not in obs. Pass one of {format_names(adata.obs)}.")
    batches = pd.Categorical(adata.obs[options.batch_key]).remove_unused_categories()
    if batches.isna().any() or not 2 <= len(batches.categories) <= adata.n_obs / 2:
        raise ValueError(
            f"--batch-key {options.batch_key!r} has {len(batches.categories):,} distinct and {batches.isna().sum():,} "
            "missing values. Expected at least 2 batches of several cells, and no missing value."
        )
    record: dict[str, Any] = {"batch": options.batch_key}
    if not (source_key := options.use_rep or ("" if options.layer else _find_key(adata.obsm, PCA_KEYS))):
        # Only the PCA of this clustering is kept.
        clustered = _create_working_copy(adata, excluded_keys=set())
        with configure_logging("warning"):
            ca.tl.standard_leiden(clustered, layer=options.layer, key_added=key, n_jobs=n_jobs)
        [source_key] = set(clustered.obsm) - set(adata.obsm)
        record["embedding"] = ca.get.result_info(clustered, key).recipe["embedding"]
        clustered.obsp.clear()
        _add_missing_entries(adata, clustered, excluded_keys=(key, f"{key}_neighbors"))
    _check_representation(adata, source_key)
    batch_data = AnnData(obs=pd.DataFrame({"batch": batches}, np.arange(adata.n_obs).astype(str)))
    batch_data.obsm["points"] = np.asarray(adata.obsm[source_key])
    click.echo(f"Integrating obsm[{source_key!r}] across {options.batch_key!r} with Harmony.", err=True)
    points: Any = sc.pp.harmony_integrate(batch_data, A.obs["batch"], use=A.obsm["points"], out=True, rng=0)
    for obsm_key in (HARMONY_KEYS[0], f"{HARMONY_KEYS[0]}_{key}"):
        if obsm_key not in adata.obsm or np.array_equal(np.asarray(adata.obsm[obsm_key]), points):
            adata.obsm[obsm_key] = points
            # scanpy records nothing about Harmony. The methods paragraph of the report reads this entry.
            adata.uns.setdefault(obsm_key, {"harmony": record | {"use_rep": source_key}})
            return obsm_key
    raise ValueError(f"obsm[{obsm_key!r}] exists and has other values. Pass --key with a new name.")


def _run_neighbors(adata: AnnData, obsm_key: str, graph_key: str) -> None:
    _check_representation(adata, obsm_key)
    sc.pp.neighbors(adata, N_NEIGHBORS, use=A.obsm[obsm_key], out=A.obsp[graph_key])


def _run_leiden(adata: AnnData, key: str, resolution: float, graph_key: str) -> None:
    options: dict[str, Any] = {"flavor": "igraph", "n_iterations": N_ITERATIONS, "directed": False}
    sc.tl.leiden(adata, resolution, use=A.obsp[graph_key], out=A.obs[key], **options)


def _find_key(keys: Any, candidates: tuple[str, ...]) -> str:
    return next((name for name in candidates if name in keys), "")


def _check_representation(adata: AnnData, obsm_key: str) -> None:
    if obsm_key not in adata.obsm:
        raise KeyError(f"--use-rep {obsm_key!r} is not in obsm. Pass one of {format_names(adata.obsm)}.")


def _check_unused(adata: AnnData, **names_by_slot: list[str]) -> None:
    for slot, names in names_by_slot.items():
        if name := _find_key(getattr(adata, slot), tuple(names)):
            raise ValueError(f"{slot}[{name!r}] exists, and --cluster would replace it. Pass --key with a new name.")


def find_stored_clustering(adata: AnnData) -> str | None:
    """Return obs["leiden"], or else the column with a record of `scanpy.tl.leiden` whose resolution is nearest 1."""
    if "leiden" in adata.obs:
        return "leiden"
    records = {str(name): record for name in adata.obs if isinstance(record := adata.uns.get(name), Mapping)}
    params = {name: record.get("params", {}) for name, record in records.items()}
    resolutions = {
        name: values["resolution"]
        for name, values in params.items()
        if "n_iterations" in values and isinstance(values.get("resolution"), int | float | np.number)
    }
    return min(resolutions, key=lambda name: abs(resolutions[name] - 1), default=None)


def ensure_umap(adata: AnnData, graph_key: str) -> None:
    """Add obsm["X_umap"] from obsp[graph_key], unless there is no such graph, or a UMAP or t-SNE is stored."""
    if graph_key not in adata.obsp or any(name in key.lower() for key in adata.obsm for name in ("umap", "tsne")):
        return
    click.echo("Computing a UMAP.", err=True)
    working_copy = _create_working_copy(adata, excluded_keys=set())
    for name, graph in working_copy.obsp.items():
        if name == graph_key and hasattr(graph, "to_memory"):
            working_copy.obsp[name] = graph.to_memory()
    sc.tl.umap(working_copy, use=A.obsp[graph_key])
    _add_missing_entries(adata, working_copy)
