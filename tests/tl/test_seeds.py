"""The seed control."""

import numpy as np
from helpers import (
    run_leiden,
)

import cellaccord as ca


def test_seed_control_is_scanpy_under_other_seeds(analyzed):
    seed = ca.get.stability_runs(analyzed, "leiden_seed_stability")["seed"][2]
    run_leiden(analyzed, random_state=int(seed), key_added="again")
    np.testing.assert_array_equal(
        analyzed.obsm["leiden_seed_stability_labels"][:, 2], analyzed.obs["again"].astype(int)
    )
    own = ca.get.stability_clusters(analyzed, "leiden_seed_stability")
    np.testing.assert_array_equal(ca.get.stability_clusters(analyzed)["seed_score"], own["score"])
