"""Time and peak memory at atlas scale. Each case runs in a new process, and inputs are cached in --directory."""

import argparse
import tempfile
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import create_embedded_adata, measure_seconds, measure_serial_part, run_in_new_process, simulate_points
from droplets import GENE_COUNT, POPULATIONS, generate_droplet_blocks
from results import record_result

from cellaccord.cli._stores import open_store


def write_droplets(path, cell_count, population):
    obs, var = (pd.DataFrame(index=np.arange(size).astype(str)) for size in (cell_count, GENE_COUNT))
    is_zarr = path.suffix == ".zarr"
    getattr(ad.AnnData(obs=obs, var=var), "write_zarr" if is_zarr else "write_h5ad")(path)
    with open_store(path, writable=True) as file:
        options = {"indptr_dtype": np.int64, "chunks": (2**20 if is_zarr else 2**18,)}
        ad.io.write_elem(file, "X", sp.csr_matrix((0, GENE_COUNT), dtype=np.float32), dataset_kwargs=options)
        for block in generate_droplet_blocks(cell_count, POPULATIONS[population][0]):
            ad.io.sparse_dataset(file["X"]).append(block)


def prepare_droplet_file(directory, cell_count, population, suffix="h5ad"):
    path = directory / f"{population.split(',')[0]} {cell_count}.{suffix}"
    if not path.exists():
        run_in_new_process(write_droplets, path, cell_count, population)
    return path


def measure_imputation(path, n_clusters):
    import cellaccord as ca

    adata = ad.read_h5ad(path)
    seconds = measure_seconds(ca.pp.ccimpute, adata, n_clusters, progress=False)
    return {"Time (s)": seconds, "Input (GB)": (adata.X.data.nbytes + adata.X.indices.nbytes) / 1e9}


def measure_serial_imputation(path):
    import cellaccord as ca

    adata = ad.read_h5ad(path)
    ca.pp.ccimpute(adata[:30_000].copy(), progress=False)
    return measure_serial_part(ca.pp.ccimpute, adata, progress=False)


def measure_streaming(path):
    """Time the command, and check the last cells, which an index overflow would corrupt."""
    from cellaccord.cli import main

    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        output_path = Path(directory) / path.name
        seconds = measure_seconds(main, ["impute", str(path), str(output_path)], standalone_mode=False)
        with open_store(output_path) as file:
            last_cells = slice(file["X"].attrs["shape"][0] - 1000, None)  # anndata misreads a negative start
            observed, imputed = (ad.io.sparse_dataset(file[name])[last_cells] for name in ("X", "layers/ccimpute"))
            assert (imputed.multiply(observed > 0) != observed).nnz == 0
            assert imputed.nnz - observed.nnz == file["obs/ccimpute_n_imputed"][last_cells].sum() > 0
            input_count, output_count = (file[f"{name}/data"].shape[0] / 1e9 for name in ("X", "layers/ccimpute"))
    return {"Non-zeros in (billions)": input_count, "Out (billions)": output_count, "Time (s)": seconds}


def write_clustered_points(path, cell_count):
    import cellaccord as ca

    adata = create_embedded_adata(simulate_points(cell_count))
    ca.tl.standard_leiden(adata)
    adata.write_h5ad(path)


def measure_stability(path, engine):
    import cellaccord as ca

    adata = ad.read_h5ad(path)
    seconds = measure_seconds(ca.tl.subsample_stability, adata, n_runs=20, engine=engine, progress=False)
    return {"Neighbor recall": adata.uns["leiden_stability"]["replay"]["neighbor_recall"], "Time (s)": seconds}


def record_measurement(table, key, function, *args):
    values, peak_gb = run_in_new_process(function, *args)
    record_result(table, key, values | {"Memory (GB)": peak_gb})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["impute", "serial", "stream", "stability"])
    parser.add_argument("--cells", type=int, nargs="+")
    parser.add_argument("--format", choices=["h5ad", "zarr"], default="h5ad", help="for `stream`")
    parser.add_argument("--engine", choices=["native", "library"], default="native", help="for `stability`")
    parser.add_argument("--directory", type=Path, required=True, help="needs 45 GB for `stream`")
    args = parser.parse_args()
    args.directory.mkdir(exist_ok=True)
    if args.case == "impute":
        for population, (_, n_clusters) in POPULATIONS.items():
            for cell_count in args.cells or (10_000, 100_000):
                path = prepare_droplet_file(args.directory, cell_count, population)
                key = {"Data": population, "Cells": cell_count}
                record_measurement("imputation in memory", key, measure_imputation, path, n_clusters)
    elif args.case == "serial":
        for cell_count in args.cells or (200_000,):
            path = prepare_droplet_file(args.directory, cell_count, "12 types")
            record_measurement("serial part of imputation", {"Cells": cell_count}, measure_serial_imputation, path)
    elif args.case == "stream":
        for cell_count in args.cells or (1_000_000,):
            path = prepare_droplet_file(args.directory, cell_count, "12 types", args.format)
            key = {"Format": args.format, "Cells": cell_count}
            record_measurement("imputation on disk", key, measure_streaming, path)
    else:
        for cell_count in args.cells or (500_000,):
            if not (path := args.directory / f"clustered {cell_count}.h5ad").exists():
                run_in_new_process(write_clustered_points, path, cell_count)
            key = {"Engine": args.engine, "Cells": cell_count}
            record_measurement("stability at scale", key, measure_stability, path, args.engine)


if __name__ == "__main__":
    main()
