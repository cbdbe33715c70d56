import cellaccord as ca


def test_dropouts_are_the_counts_that_were_lost():
    lossy, again = (ca.datasets.simulate(200, 100, rng=3) for _ in range(2))
    assert (lossy.X != again.X).nnz == 0
    assert lossy.layers["dropouts"].nnz > 0
    assert lossy.X.multiply(lossy.layers["dropouts"]).nnz == 0
    assert ca.datasets.simulate(200, 100, dropout_midpoint=None).layers["dropouts"].nnz == 0
    assert lossy.obs["group"].value_counts(sort=False).tolist() == [60, 40, 70, 30]
