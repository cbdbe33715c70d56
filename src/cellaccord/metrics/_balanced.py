"""The balanced score."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._stability.summaries import compute_run_scores


def balanced_score(reference: ArrayLike, labels: ArrayLike) -> np.ndarray:
    """Score how each cell's relations in one partition survive in another.

    Among n cells, let a be the size of a cell's reference cluster, b of its new one, and t of their overlap.
    Its score is the mean of (t - 1) / (a - 1) and 1 - (b - t) / (n - a).

    Parameters
    ----------
    reference, labels
        Labels of any type for the same cells, in the same order. Cells with a missing label are left out.

    Returns
    -------
    One score per cell; NaN where it is left out, alone in its reference cluster, or with no cell outside it.

    Examples
    --------
    >>> import cellaccord as ca
    >>> ca.metrics.balanced_score(list("aabbbbbb"), list("xxxxyyyy"))[:2].round(4).tolist()
    [0.8333, 0.8333]
    """
    if np.ndim(reference) != 1 or np.shape(reference) != np.shape(labels):
        raise ValueError(
            f"The labels have shapes {np.shape(reference)} and {np.shape(labels)}. "
            "Pass one label per shared cell in each."
        )
    first, second = (pd.Series(values).factorize()[0] for values in (reference, labels))
    return compute_run_scores(first, second[:, None], np.float64)[:, 0]
