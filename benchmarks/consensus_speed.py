"""Time and peak memory of the consensus clustering and the separation test.

python benchmarks/consensus_speed.py [CELLS ...]
"""

import sys
import time

from common import create_embedded_adata, measure_seconds, run_in_new_process, simulate_points
from results import record_rows


def measure_tools(cell_count):
    import scanpy as sc

    import cellaccord as ca

    adata = create_embedded_adata(simulate_points(cell_count))
    sc.pp.neighbors(adata, use_rep="X_pca", transformer="sklearn")
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    start = time.process_time()
    return {
        "Consensus (s)": measure_seconds(ca.tl.find_consensus_clusters, adata, progress=False),
        "Separation (s)": measure_seconds(ca.tl.score_separation, adata, "leiden_consensus", progress=False),
        "CPU (s)": time.process_time() - start,
        "Clusters": adata.obs["leiden_consensus"].nunique(),
    }


if __name__ == "__main__":
    run_in_new_process(measure_tools, 5000)  # compiles and caches the kernels
    rows = []
    for cell_count in map(int, sys.argv[1:] or [17_000, 34_000, 68_000]):
        seconds, peak_gb = run_in_new_process(measure_tools, cell_count)
        rows.append({"Cells": cell_count, **seconds, "Peak (GB)": peak_gb})
    record_rows("consensus speed", rows)
