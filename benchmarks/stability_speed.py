"""Time stability against a plain scanpy or scikit-learn loop, and the sweep against scstability.

`kmeans` loops over `ca.tl.kmeans`, which uses one thread to be reproducible. `threaded-kmeans` loops over scikit-learn
on all cores. The refit cases simulate counts, and ignore --coordinates.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import anndata as ad
import numpy as np
from common import (
    add_point_arguments,
    create_embedded_adata,
    load_points,
    measure_seconds,
    measure_serial_part,
    run_in_new_process,
)
from results import record_result

RESOLUTIONS, CLUSTER_COUNT, GENE_COUNT = [0.2, 0.4, 0.8, 1.2, 1.6], 12, 5000
# A longer call is not repeated, because its imports and its workers' startup no longer matter.
MAX_REPEATED_SECONDS = 15


def run_leiden(adata, **options):
    import scanpy as sc

    sc.pp.neighbors(adata, use_rep="X_pca")
    sc.tl.leiden(adata, **options or {"flavor": "igraph", "n_iterations": 2})


def run_kmeans(adata):
    import cellaccord as ca

    ca.tl.kmeans(adata, CLUSTER_COUNT, use_rep="X_pca", key_added="leiden")


def run_threaded_kmeans(adata):
    from sklearn.cluster import KMeans

    KMeans(CLUSTER_COUNT, n_init=10, random_state=0).fit(adata.obsm["X_pca"])


def run_standard_pipeline(adata):
    import scanpy as sc

    adata.layers["counts"] = adata.X.copy()
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sc.pp.pca(adata)
    run_leiden(adata)


def run_imputation_pipeline(adata):
    import scanpy as sc

    import cellaccord as ca

    ca.pp.ccimpute(adata, progress=False)
    sc.pp.pca(adata, layer="ccimpute")
    run_leiden(adata)


def create_input(case, points):
    import scanpy as sc

    import cellaccord as ca

    if not case.startswith("refit"):
        return create_embedded_adata(points)
    adata = ad.AnnData(ca.datasets.simulate(len(points), GENE_COUNT, depth=2500, de_strength=0.8).X)
    if case == "refit-impute":
        sc.pp.normalize_total(adata, target_sum=1e4)
        sc.pp.log1p(adata)
    return adata


# The analysis that each case repeats.
ANALYSES = {
    "igraph": run_leiden,
    "leidenalg": partial(run_leiden, flavor="leidenalg"),
    "sweep": run_leiden,
    "kmeans": run_kmeans,
    "threaded-kmeans": run_threaded_kmeans,
    "refit-all": run_standard_pipeline,
    "refit-impute": run_imputation_pipeline,
}


def measure_peer(case, points, path, run_count):
    """Write the analyzed input to `path`, which also warms the libraries up, and return the peer's seconds."""
    from cellaccord._stability.sampling import sample_cells

    source, analyze = create_input(case, points), ANALYSES[case]
    adata = source.copy()
    (run_kmeans if case == "threaded-kmeans" else analyze)(adata)
    adata.write_h5ad(path)
    analyze(source[:500].copy())  # scanpy searches small data with other code
    if case == "sweep":
        import scstability

        return measure_seconds(scstability.stability_sweep, adata, RESOLUTIONS, n_boot=run_count, progress=False)
    # Both sides use the same subsets: leidenalg takes three times as long on some as on others.
    subsets = [sample_cells(np.zeros(len(points), np.int16), 0.8, 0, run_index) for run_index in range(run_count)]
    return sum(measure_seconds(analyze, source[cell_indices].copy()) for cell_indices in subsets)


def measure_peers(cases, points, directory, run_counts):
    """Share one process, in which scanpy compiles its approximate search only once."""
    return {case: measure_peer(case, points, directory / f"{case}.h5ad", run_counts[case]) for case in cases}


def create_call(case, path, engine, run_count):
    import scanpy  # noqa: F401  # a user has imported it

    import cellaccord as ca

    adata, options = ad.read_h5ad(path), {"n_runs": run_count, "engine": engine, "progress": False}
    if case == "sweep":
        return partial(ca.tl.stability_sweep, adata, resolutions=RESOLUTIONS, **options)
    refit = case.removeprefix("refit-") if case.startswith("refit") else "auto"
    return partial(ca.tl.subsample_stability, adata, refit=refit, **options)


def measure_calls(*arguments):
    call = create_call(*arguments)
    first_seconds = measure_seconds(call)
    return first_seconds, measure_seconds(call) if first_seconds < MAX_REPEATED_SECONDS else None


def measure_warm_serial_part(*arguments):
    call = create_call(*arguments)
    call(n_runs=1)
    return measure_serial_part(call)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=ANALYSES)
    add_point_arguments(parser, 10_000)
    parser.add_argument("--engines", nargs="+", choices=["native", "library"], default=["native", "library"])
    parser.add_argument("--runs", type=int, default=100, help="a sweep has a fifth as many for each resolution")
    parser.add_argument("--peer-runs", type=int, help="time a loop on only this many subsets, and extrapolate")
    parser.add_argument("--serial", action="store_true", help="also measure the serial part of the igraph case")
    args = parser.parse_args()
    points = load_points(args)
    run_counts = {case: args.runs // len(RESOLUTIONS) if case == "sweep" else args.runs for case in args.cases}
    # scstability has a fixed cost per resolution, so it cannot be extrapolated.
    peer_counts = {case: count if case == "sweep" else args.peer_runs or count for case, count in run_counts.items()}
    with tempfile.TemporaryDirectory() as directory:
        timed_seconds, _ = run_in_new_process(measure_peers, args.cases, points, Path(directory), peer_counts)
        for case, run_count in run_counts.items():
            path = Path(directory) / f"{case}.h5ad"
            peer_seconds = timed_seconds[case] * run_count / peer_counts[case]
            for engine in ["library"] if "kmeans" in case else args.engines:
                (first, second), peak_gb = run_in_new_process(measure_calls, case, path, engine, run_count)
                key = {"Case": case, "Engine": engine, "Cells": len(points), "Runs": run_count}
                values = {"Peer (s)": peer_seconds, "Peer runs timed": peer_counts[case]}
                values |= {"First call (s)": first, "Ratio": peer_seconds / first}
                values |= {"Second call (s)": second, "Second ratio": second and peer_seconds / second}
                record_result("stability", key, values | {"Memory (GB)": peak_gb})
            if args.serial and case == "igraph":
                values, _ = run_in_new_process(measure_warm_serial_part, case, path, "native", run_count)
                record_result("serial part of stability", {"Cells": len(points), "Runs": run_count}, values)


if __name__ == "__main__":
    main()
