"""The passes that cost time, and the choice of the device that runs them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

import numpy as np

if TYPE_CHECKING:
    from .blocks import Block, Rows

type Device = Literal["cpu"]
type Ranking = Literal["weighted", "plain", "none"]
# An array on the device of the back end.
type DeviceArray = Any


class Backend(Protocol):
    """The functions of a device's package. Only the entries of blocks stay on the device.

    Each sum has a fixed order, so that a call on one device always gives the same result.
    """

    def create_rows(self, matrix: Any, thread_count: int) -> Rows:
        """Return the row blocks of a dense or CSR matrix, on this device."""

    def copy_array(self, destination: np.ndarray, source: DeviceArray) -> None:
        """Copy a vector on this device into one on the host."""

    def repeat_row_values(self, block: Block, values: np.ndarray) -> DeviceArray:
        """Return, for each entry, the element of `values` that belongs to its row."""

    def select_genes(self, block: Block, gene_mask: np.ndarray) -> Block:
        """Return the block without the entries of the genes outside `gene_mask`."""

    def compute_logarithms(self, block: Block, factors: np.ndarray) -> DeviceArray:
        """Return log2(1 + value * factor of its row) for each entry of a float32 block."""

    def sum_rows(self, block: Block) -> np.ndarray:
        """Return the sum of each row in float64."""

    def sum_gene_moments(self, block: Block, gene_count: int) -> np.ndarray:
        """Return genes x 3: the number of entries, their sum and the sum of their squares."""

    def sum_group_moments(
        self, rows: Rows, group_indices: np.ndarray, group_count: int, genes: range, thread_count: int
    ) -> np.ndarray:
        """Return the same moments as groups x `genes` x 3. Cells of group -1 are omitted."""

    def standardize_rows(self, block: Block, weights: np.ndarray, ranking: Ranking, gene_count: int) -> Block:
        """Rank each row of `gene_count` genes with 0 for its zeros, and scale it to unit weighted variance.

        Each entry is then multiplied by the square root of its gene's weight. A constant row becomes all zeros.
        """

    def project_rows(self, block: Block, basis: np.ndarray) -> np.ndarray:
        """Return block @ basis in float32."""

    def project_transposed(self, block: Block, coordinates: np.ndarray, gene_count: int) -> np.ndarray:
        """Return block.T @ coordinates in float32."""

    def fill_rows(self, block: Block, table: Any, table_rows: np.ndarray, multipliers: np.ndarray) -> Block:
        """Fill the zeros of each row from its row of the CSR matrix `table`, times its multiplier."""

    def find_nearest_centroids(self, points: np.ndarray, centroids: np.ndarray, thread_count: int) -> np.ndarray:
        """Return the index of each point's nearest centroid."""

    def search_neighbors(
        self, points: np.ndarray, cell_indices: np.ndarray, count: int, thread_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the Euclidean distances and indices of the `count` nearest points, including the cell itself.

        Ties go to the lower index.
        """


def get_backend(device: Device) -> Backend:
    """Return the back end of `device`, which is imported on first use."""
    return cast("Backend", import_module(f".{device}", __package__))
