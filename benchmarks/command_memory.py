"""Peak memory of the cellxgene export and of the report. Inputs are cached in --directory, which needs 5 GB."""

import argparse
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from common import measure_seconds, run_in_new_process
from results import record_result
from scale import write_droplets

import cellaccord as ca
from cellaccord.cli import main as run_cli


def run_command(*arguments):
    return measure_seconds(run_cli, [str(argument) for argument in arguments], standalone_mode=False)


def write_imputed_droplets(path):
    write_droplets(path, 50_000, "12 types")
    run_command("impute", path, path, "-k", 12)


def write_many_clusters(path):
    labels = pd.Series(np.arange(30_000) % 2000, np.arange(30_000).astype(str))
    points = np.random.default_rng(0).normal(size=(len(labels), 2))
    adata = ad.AnnData(obs=labels.to_frame("leiden"), obsm={"X_umap": points})
    ca.tl.score_runs(adata, runs=[labels.sample(frac=0.8, random_state=seed) for seed in range(3)])
    adata.write_h5ad(path)


def write_many_batches(path):
    adata = ca.datasets.simulate(4000, 500, de_strength=1)
    adata.obs["donor"] = np.random.default_rng(0).integers(200, size=adata.n_obs)
    ca.pp.ccimpute(adata, batch_key="donor")
    adata.write_h5ad(path)


CASES = {
    "export of 50,000 imputed cells": (write_imputed_droplets, "export-cellxgene", "export.h5ad"),
    "report of 2,000 clusters": (write_many_clusters, "report", "clusters.html"),
    "report of 200 batches": (write_many_batches, "report", "batches.html"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--directory", type=Path, required=True)
    directory = parser.parse_args().directory
    directory.mkdir(exist_ok=True)
    for name, (write_input, command, output_name) in CASES.items():
        if not (input_path := directory / f"{write_input.__name__.removeprefix('write_')}.h5ad").exists():
            run_in_new_process(write_input, input_path)
        seconds, peak = run_in_new_process(run_command, command, input_path, directory / output_name, "--overwrite")
        values = {"Input (GB)": input_path.stat().st_size / 1e9, "Time (s)": seconds, "Memory (GB)": peak}
        record_result("command memory", {"Case": name}, values)


if __name__ == "__main__":
    main()
