"""The transaction of a command that adds results to a copy of IN."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _paths
from ._atomic_output import create_output, detect_modification, get_checkpoint_directory, remove_checkpoint

if TYPE_CHECKING:
    from anndata import AnnData


class Analysis(NamedTuple):
    """The content of IN, the directory for checkpoint files, and the copy that becomes OUT."""

    adata: AnnData
    checkpoint_directory: Path
    root: Any
    temporary_path: Path
    stack: ExitStack
    streamed_layers: set[str]

    def open_layer_group(self, key: str) -> Any:
        """Return a group for `write_layer_to`, whose child `key` becomes a layer of OUT."""
        from ._updating import open_layer_group

        self.streamed_layers.add(key)
        return self.stack.enter_context(open_layer_group(self.root, key, self.temporary_path.with_name("layer.h5")))


@contextmanager
def open_analysis(
    input_path: Path,
    output_path: Path,
    *,
    overwrite: bool,
    scheduler: str | None = None,
    use_dask: bool = False,
    in_memory: bool = False,
    allow_in_place: bool = True,
) -> Iterator[Analysis]:
    """Open IN and a copy of it. When the block ends, write the changes to the copy and commit it as OUT."""
    with ExitStack() as stack:
        temporary_path = stack.enter_context(
            create_output(output_path, input_path, overwrite=overwrite, allow_in_place=allow_in_place, allow_store=True)
        )
        checkpoint_directory = get_checkpoint_directory(output_path)
        stack.callback(remove_checkpoint, checkpoint_directory, keep_files=True)
        from . import _copying, _reading, _stores, _updating

        if scheduler:
            stack.enter_context(_connect_to_scheduler(scheduler))
        # zarr and Dask read by path until the end. An open HDF5 file is not affected when its path is replaced.
        if use_dask or _paths.is_zarr_node(input_path):
            stack.enter_context(detect_modification(input_path, "IN"))
        with detect_modification(input_path, "IN"):
            if in_memory:
                adata = _reading.load_anndata(input_path)
            else:
                adata = stack.enter_context(_reading.open_anndata(input_path, use_dask=use_dask))
            _copying.copy_input(input_path, adata, temporary_path)
        root = stack.enter_context(_stores.open_store(temporary_path, writable=True))
        streamed_layers: set[str] = set()
        stack.enter_context(_updating.write_changes(adata, root, streamed_layers))
        yield Analysis(adata, checkpoint_directory, root, temporary_path, stack, streamed_layers)
    remove_checkpoint(checkpoint_directory, keep_files=False)


def _connect_to_scheduler(address: str) -> Any:
    if not find_spec("distributed"):
        raise ImportError("--scheduler requires Dask. Install the package with its extra: pip install '.[dask]'.")
    from distributed import Client

    return Client(address)
