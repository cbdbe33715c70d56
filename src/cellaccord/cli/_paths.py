"""Validate OUT, so that replacing it modifies neither IN nor any other store."""

import os
from pathlib import Path

ZARR_GROUP_FILES = ("zarr.json", ".zgroup")
ZARR_METADATA_FILES = (*ZARR_GROUP_FILES, ".zarray", ".zattrs", ".zmetadata")


def is_zarr_node(path: Path) -> bool:
    """Return whether `path` is the directory of a zarr group or array."""
    return any((path / name).is_file() for name in (*ZARR_GROUP_FILES, ".zarray"))


def is_same_path(first: Path, second: Path) -> bool:
    """Return whether both paths exist and refer to the same file or directory."""
    return first.exists() and second.exists() and first.samefile(second)


def list_ancestors(path: Path) -> list[Path]:
    """Return the directories that contain `path`, both before and after its symbolic links are resolved."""
    unresolved_path = Path(os.path.normpath(path.absolute()))
    return list(dict.fromkeys([*path.resolve().parents, *(parent.resolve() for parent in unresolved_path.parents)]))


def is_inside(path: Path, directory: Path) -> bool:
    """Return whether `directory` contains `path` at any depth."""
    return any(is_same_path(ancestor, directory) for ancestor in list_ancestors(path))


def find_enclosing_nodes(path: Path) -> list[Path]:
    """Return the zarr groups and arrays that contain `path`."""
    return list(filter(is_zarr_node, list_ancestors(path)))


def find_store_root(path: Path) -> Path:
    """Return the outermost zarr group that contains `path`, or else `path`, with symbolic links resolved."""
    return next(filter(is_zarr_node, reversed(path.resolve().parents)), path.resolve())


def list_tree(path: Path) -> list[Path]:
    """Return `path` and all entries below it, children before their directory. Symbolic links are not followed."""
    entries = path.walk(top_down=False)
    return [*(parent / name for parent, directories, files in entries for name in (*files, *directories)), path]


def validate_file_type(output_path: Path, *, allow_store: bool) -> None:
    """Reject an existing OUT that is neither a regular file nor, with `allow_store`, a zarr store."""
    if output_path.is_dir():
        if not (allow_store and is_zarr_node(output_path)):
            expected = "a file or a zarr store" if allow_store else "a file"
            raise IsADirectoryError(f"OUT={output_path} is a directory; expected {expected}. Pass another OUT.")
    elif output_path.exists() and not output_path.is_file():
        raise ValueError(f"OUT={output_path} is a device, pipe or socket; expected a regular file. Pass another OUT.")


def validate_output_path(output_path: Path, input_path: Path | None, *, overwrite: bool, allow_in_place: bool) -> None:
    """Reject an OUT that overlaps IN or another store, or that exists without `overwrite`."""
    if input_path is not None:
        from ._links import find_dependencies
        from ._reading import InputFormat, detect_format

        # A dangling link in a zarr store would otherwise be reported as a missing element.
        dependencies = find_dependencies(input_path) if is_zarr_node(input_path) else None
        is_10x = detect_format(input_path) in (InputFormat.TENX_HDF5, InputFormat.TENX_MTX)
        dependencies = dependencies or find_dependencies(input_path)
        if is_same_path(output_path, input_path):
            if allow_in_place and not is_10x:
                return
            raise ValueError(f"OUT={output_path} is IN, and this conversion would replace it. Pass another OUT.")
        for dependency in dependencies:
            name = f"IN={input_path}" if dependency == input_path else f"{dependency}, which IN={input_path} reads"
            for relation, is_overlapping in (
                ("is", is_same_path(output_path, dependency)),
                ("contains", is_inside(dependency, output_path)),
                ("is inside", is_inside(output_path, dependency)),
            ):
                if is_overlapping:
                    raise ValueError(f"OUT={output_path} {relation} {name}. Pass an OUT that does not overlap it.")
    if enclosing_nodes := find_enclosing_nodes(output_path):
        raise ValueError(
            f"OUT={output_path} is inside the zarr store {enclosing_nodes[-1]}. Pass an OUT outside that store. "
            "A nested table can only be updated in place, with OUT equal to IN."
        )
    if output_path.exists() and not overwrite:
        raise FileExistsError(f"OUT={output_path} exists. Pass --overwrite to replace it.")
