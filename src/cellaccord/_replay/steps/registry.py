"""The functions that detect or propose each step, by the kind of data that the step returns."""

from .bbknn import propose_bbknn
from .harmony import detect_harmony
from .neighbors import propose_neighbors
from .normalization import propose_normalizations
from .regression import propose_regressions
from .scaling import propose_scalings

# (context, recipe) -> GraphStep, Unverified, or None if the graph's record is of another kind. The first applies.
GRAPH_PROPOSERS = (propose_bbknn, propose_neighbors)
# (context, representation) -> Verified or Unverified, for a step from one obsm entry to another.
COORDINATE_DETECTORS = (detect_harmony,)
# (context, matrix) -> candidate steps, in order of likelihood. None stands for omitting the step.
# These steps read all genes of a cell. They are tried before and after an imputation.
CELL_STEP_PROPOSERS = (propose_normalizations,)
# (context, coordinates) -> candidates as above. These steps transform each gene independently, in this order.
GENE_STEP_PROPOSERS = (propose_regressions, propose_scalings)
