"""Inputs for the benchmarks, and the measurement of time and memory. Linux is required."""

import multiprocessing
import re
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd


def run_in_new_process(function, *args):
    """Return the function's result, and the peak GB of its process and workers."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_memory, function, *args).result()


def _measure_memory(function, *args):
    warnings.simplefilter("ignore")
    try:
        return function(*args), read_peak_gb()
    finally:
        for worker in multiprocessing.active_children():  # idle workers would keep this process alive
            worker.terminate()


def read_peak_gb():
    """Return the sum of the peak resident sizes of this process and its workers. Polling would miss short peaks."""
    process_ids = ["self", *(worker.pid for worker in multiprocessing.active_children())]
    statuses = [Path(f"/proc/{process_id}/status").read_text() for process_id in process_ids]
    return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) * 1024 / 1e9


def measure_seconds(function, *args, **options):
    start_time = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start_time


def measure_serial_part(function, *args, **options):
    """Return the CPU time of a call with `n_jobs=1`, and the part of it that is outside the thread pools."""
    start_total, start_serial = time.process_time(), time.thread_time()
    function(*args, **options, n_jobs=1)
    total_seconds, serial_seconds = time.process_time() - start_total, time.thread_time() - start_serial
    return {"CPU time (s)": total_seconds, "Serial part (%)": 100 * serial_seconds / total_seconds}


def render_plot(plot, *args, **options):
    """Call a plotting function and render its figure."""
    import matplotlib.pyplot as plt

    plot(*args, **options)
    plt.gcf().canvas.draw()
    plt.close("all")


def simulate_points(cell_count, seed=0):
    """Return 50 coordinates of 12 uneven, elongated groups, some of which overlap."""
    rng = np.random.default_rng(seed)
    groups = rng.choice(12, cell_count, p=np.arange(1, 13) / 78)
    decay = 1 / np.sqrt(np.arange(1, 51))
    points = rng.standard_normal((cell_count, 50), np.float32) * (0.3 + decay)
    for group in range(12):
        is_member = groups == group
        loadings = np.column_stack([np.full(is_member.sum(), 3), rng.normal(size=(is_member.sum(), 4))])
        points[is_member] += loadings @ (rng.normal(size=(5, 50)) * decay * 0.7)
    return points.astype(np.float32)


def add_point_arguments(parser, cell_count):
    parser.add_argument("--cells", type=int, default=cell_count, help="the number of simulated points")
    parser.add_argument("--coordinates", type=Path, help="a .npy file of cells x coordinates to use instead")


def load_points(args):
    return np.load(args.coordinates) if args.coordinates else simulate_points(args.cells)


def create_embedded_adata(points):
    from anndata import AnnData

    return AnnData(obs=pd.DataFrame(index=np.arange(len(points)).astype(str)), obsm={"X_pca": points})


def read_labeled_cells(path):
    """Read a data set without its doublets and its cells of unknown type."""
    from anndata import read_h5ad

    adata = read_h5ad(path)
    is_singlet = adata.obs.get("demuxlet_cls", "SNG") == "SNG"
    return adata[~adata.obs["label"].isin(["hybrid", "unknown"]) & is_singlet].copy()
