"""Find the links by which an input refers to other files, or to one element under several names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from ._paths import is_zarr_node, list_tree

TENX_FILE_PATTERNS = ("*matrix.mtx*", "*barcodes.tsv*", "*features.tsv*", "*genes.tsv*")


def find_dependencies(input_path: Path) -> list[Path]:
    """Return all files and directories that reading `input_path` accesses. Raise ValueError for a dangling link."""
    if is_zarr_node(input_path):
        return [input_path, *_iterate_symlink_targets(input_path, ())]
    if input_path.is_dir():
        return [path for pattern in TENX_FILE_PATTERNS for path in input_path.glob(pattern)]
    with h5py.File(input_path) as file:
        paths = (path for _, element in _iterate_members(file) for path in _iterate_storage_files(element))
        return list(dict.fromkeys([input_path, *paths]))


def has_shared_elements(file: h5py.File) -> bool:
    """Return whether `file` has a soft link, an external link, a second hard link or a virtual dataset."""
    return any(
        not isinstance(link, h5py.HardLink)
        or h5py.h5o.get_info(element.id).rc > 1
        or (isinstance(element, h5py.Dataset) and element.is_virtual)
        for link, element in _iterate_members(file)
    )


def _iterate_symlink_targets(directory: Path, visited_links: tuple[Path, ...]) -> Iterator[Path]:
    for link in filter(Path.is_symlink, list_tree(directory.resolve())):
        if not link.exists() or link in visited_links:
            raise ValueError(
                f"IN has a dangling or circular symbolic link: {link} -> {link.readlink()}. Repair or remove it."
            )
        yield link.resolve()
        if link.is_dir():
            yield from _iterate_symlink_targets(link, (*visited_links, link))


def _iterate_members(group: h5py.Group, ancestors: tuple[h5py.Group, ...] = ()) -> Iterator[tuple[Any, Any]]:
    """Yield the link and the element of each member of `group`, recursively."""
    for name in group:
        link, element = group.get(name, getlink=True), group.get(name)
        if element is None or element in (group, *ancestors):
            raise ValueError(
                f"IN has a dangling or circular HDF5 link: {name!r} in {group.name!r} is {link}. Repair or remove it."
            )
        yield link, element
        if isinstance(element, h5py.Group):
            yield from _iterate_members(element, (group, *ancestors))


def _iterate_storage_files(element: Any) -> Iterator[Path]:
    """Yield the file that contains `element`, and the files that store its values."""
    yield (path := Path(element.file.filename))
    if not isinstance(element, h5py.Dataset):
        return
    yield from (Path(name) for name, _offset, _size in element.external or ())
    sources = element.virtual_sources() if element.is_virtual else ()
    for file_name, dataset_name in {(source.file_name, source.dset_name) for source in sources}:
        # This is the search order of HDF5, which reads a missing source as fill values without an error.
        candidates = [path.parent / file_name, Path(file_name), path.parent / Path(file_name).name]
        source_path = path if file_name == "." else next(filter(Path.is_file, candidates), None)
        if source_path is not None:
            with h5py.File(source_path) as source_file:
                if (source := source_file.get(dataset_name)) is not None:
                    yield from _iterate_storage_files(source)
                    continue
        raise ValueError(
            f"IN has a virtual dataset {element.name!r} whose source {file_name}:{dataset_name} is missing. Restore it."
        )
