"""Time each public function, plot and subcommand, beside the equivalent in plain scanpy where there is one."""

import argparse
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import anndata as ad
import scipy.sparse as sp
from common import measure_seconds, read_peak_gb, render_plot, run_in_new_process
from droplets import BLOCK_SIZE, generate_droplet_blocks
from results import record_result

import cellaccord as ca

# 17 types from a fifth of the cells down to 0.6%, with a seed that no other benchmark or test uses.
TYPE_FRACTIONS, SEED, DENSE_GENE_COUNT = [0.8**rank for rank in range(17)], 2027, 3000
MATRIX_READERS = ("pp.ccimpute", "tl.imputation_audit", "tl.standard_leiden", "get.imputed_mask", "get.for_cellxgene")
MATRIX_READERS += ("pl.imputation", "cellaccord impute", "cellaccord export-cellxgene")
# The functions whose results others read, in order of dependency.
WRITERS = ("pp.ccimpute", "tl.imputation_audit", "tl.standard_leiden", "tl.kmeans", "tl.subsample_stability")
WRITERS += ("tl.seed_stability", "tl.stability_sweep", "tl.score_separation")
WRITERS += ("tl.merge_clusters", "tl.find_consensus_clusters")


def call_function(name, adata, run_count):
    module_name, function_name = name.split(".")
    function, run_options = getattr(getattr(ca, module_name), function_name), {"n_runs": run_count, "progress": False}
    if module_name == "pl":
        return render_plot(function, adata, *adata.var_names[:1] if function_name == "imputation" else ())
    if name == "tl.standard_leiden":
        adata.obsm.pop("X_pca", None), adata.varm.pop("PCs", None), adata.uns.pop("pca", None)
    return {
        "pp.ccimpute": lambda: function(adata, progress=False),
        "tl.kmeans": lambda: function(adata, 12),
        "tl.subsample_stability": lambda: function(adata, **run_options),
        "tl.seed_stability": lambda: function(adata, **run_options),
        "tl.find_consensus_clusters": lambda: function(adata, **run_options),
        "tl.score_separation": lambda: function(adata, progress=False),
        "get.result_info": lambda: function(adata, "leiden_stability"),
        "tl.stability_sweep": lambda: function(adata, resolutions=[0.3, 1], **run_options),
        "tl.score_runs": lambda: function(adata, runs=[adata.obs["kmeans"]] * run_count, key_added="other"),
        "get.cluster_composition": lambda: function(adata, groupby="kmeans"),
        "get.consensus": lambda: function(adata, slice(1000)),
        "metrics.balanced_score": lambda: function(adata.obs["leiden"], adata.obs["kmeans"]),
        "datasets.simulate": lambda: function(adata.n_obs),
        "datasets.pbmc": function,
    }.get(name, partial(function, adata))()


def list_functions():
    modules = {name: getattr(ca, name) for name in ("pp", "tl", "get", "metrics", "pl", "datasets")}
    names = [f"{prefix}.{name}" for prefix, module in modules.items() for name in module.__all__ if name[0].islower()]
    return list(dict.fromkeys([*WRITERS, *names]))


def list_commands(directory, run_count):
    raw, analyzed, output = (directory / f"{name}.h5ad" for name in ("raw", "analyzed", "output"))
    return {
        "--help": [],
        "demo": ["--out", directory / "demo", "--overwrite"],
        "impute": [raw, output, "--overwrite"],
        "stability": [analyzed, output, "--overwrite", "--n-runs", run_count],
        "sweep": [analyzed, output, "--overwrite", "--resolutions", "0.3,1", "--n-runs", run_count],
        "audit": [analyzed, output, "--overwrite"],
        "consensus": [analyzed, output, "--overwrite", "--n-runs", run_count],
        "run": [raw, "--out", directory / "run", "--overwrite", "--n-runs", run_count],
        "report": [analyzed, directory / "report.html", "--overwrite"],
        "export-cellxgene": [analyzed, output, "--overwrite"],
    }


def write_input(directory, cell_count, layout):
    if layout == "dense":
        options = {"shares": TYPE_FRACTIONS, "de_strength": 0.8, "rng": SEED}
        matrix = ca.datasets.simulate(cell_count, DENSE_GENE_COUNT, **options).X.toarray()
    else:
        blocks = generate_droplet_blocks(cell_count + BLOCK_SIZE - 1, {"shares": TYPE_FRACTIONS}, SEED)
        matrix = sp.vstack(list(blocks))[:cell_count]
    ad.AnnData(matrix).write_h5ad(directory / "raw.h5ad")
    save_state(ad.AnnData(matrix), directory, with_matrices=True)


def save_state(adata, directory, *, with_matrices):
    """Store the large matrices separately, so that they count only toward the functions that read them."""
    if with_matrices:
        layers = {key: layer for key, layer in adata.layers.items() if key is not None}
        with (directory / "matrices").open("wb") as file:
            pickle.dump((adata.X, layers, dict(adata.obsp)), file, protocol=5)
    slots = {slot: dict(getattr(adata, slot)) for slot in ("uns", "obsm", "varm", "obsp")}
    slots["obsp"].pop("ccimpute_consensus", None)
    (directory / "annotations").write_bytes(pickle.dumps({"obs": adata.obs, "var": adata.var, **slots}))


def load_state(directory, *, with_matrices):
    elements = pickle.loads((directory / "annotations").read_bytes())
    if with_matrices:
        with (directory / "matrices").open("rb") as file:
            elements["X"], elements["layers"], consensus = pickle.load(file)
        elements["obsp"] |= consensus
    return ad.AnnData(**elements)


def write_analyzed_file(directory):
    load_state(directory, with_matrices=True).write_h5ad(directory / "analyzed.h5ad")


def measure_function(name, directory, run_count):
    adata = load_state(directory, with_matrices=name in MATRIX_READERS)
    # With a stored imputation, a tool would need X to trace the coordinates. The commands include that time.
    omits_imputation = name.startswith("tl.") and name not in MATRIX_READERS
    omitted = {key: adata.uns.pop(key) for key in list(adata.uns) if omits_imputation and key.startswith("ccimpute")}
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak of this process
    first_seconds, peak_gb = measure_seconds(call_function, name, adata, run_count), read_peak_gb()
    second_seconds = measure_seconds(call_function, name, adata, run_count)
    if name in WRITERS:
        adata.uns |= omitted
        save_state(adata, directory, with_matrices=name == "pp.ccimpute")
    return {"First call (s)": first_seconds, "Second call (s)": second_seconds, "Memory (GB)": peak_gb}


def measure_baselines(directory, run_count, names):
    from plain_scanpy import BASELINES

    adata, results = load_state(directory, with_matrices=True), {}
    for name in BASELINES.keys() & names:
        description, function = BASELINES[name]
        function(adata[:11_000].copy(), 1)  # enough cells for scanpy to compile its approximate search
        results[name] = {"Baseline": description, "Baseline (s)": measure_seconds(function, adata, run_count)}
    return results


def measure_command(arguments):
    """Run a command as `python -m cellaccord` does, and read its peak memory before it exits."""
    code = f"""
import runpy, sys
sys.argv = {["cellaccord", *map(str, arguments)]!r}
try:
    runpy.run_module("cellaccord", run_name="__main__")
finally:
    import time
    stop_time = time.monotonic()
    sys.path.append({str(Path(__file__).parent)!r})
    from common import read_peak_gb
    print(stop_time, read_peak_gb())
"""
    start_time = time.monotonic()
    output = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    stop_time, peak_gb = map(float, output.split()[-2:])
    return {"First call (s)": stop_time - start_time, "Memory (GB)": peak_gb}


def measure_all(directory, cell_count, layout, args):
    """Yield the name and the measurements of each function and command."""

    def is_selected(name):
        return (layout == "sparse" or name in MATRIX_READERS) and re.search(args.only, name)

    run_in_new_process(write_input, directory, cell_count, layout)
    names = list(filter(is_selected, list_functions()))
    results = {name: run_in_new_process(measure_function, name, directory, args.runs)[0] for name in names}
    baselines = {} if args.no_scanpy else run_in_new_process(measure_baselines, directory, args.runs, names)[0]
    for name, values in results.items():
        yield name, values | baselines.get(name, {})
    run_in_new_process(write_analyzed_file, directory)
    for command, arguments in list_commands(directory, args.runs).items():
        if is_selected(f"cellaccord {command}"):
            yield f"cellaccord {command}", measure_command([command, *arguments])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[300, 10_000, 100_000])
    parser.add_argument("--layouts", nargs="+", choices=["sparse", "dense"], default=["sparse", "dense"])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--only", default="", help="a pattern of names, which must include their dependencies")
    parser.add_argument("--no-scanpy", action="store_true")
    args = parser.parse_args()
    os.environ["MPLBACKEND"] = "agg"
    for layout in args.layouts:
        for cell_count in args.cells:
            with tempfile.TemporaryDirectory() as directory:
                for name, values in measure_all(Path(directory), cell_count, layout, args):
                    record_result(f"{layout}, {cell_count} cells", {"Call": f"`{name}`"}, values)


if __name__ == "__main__":
    main()
