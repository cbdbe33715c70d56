"""Lock OUT, build its replacement in a temporary directory, and commit it by renaming."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click

from . import _paths
from ._signals import disable_interrupts, raise_if_interrupted


@contextmanager
def create_output(
    output_path: Path,
    input_path: Path | None = None,
    *,
    overwrite: bool,
    allow_in_place: bool = False,
    allow_store: bool = False,
) -> Iterator[Path]:
    """Yield a temporary path that replaces `output_path` if the block succeeds. For a zarr store it is a directory.

    If the block writes no file there, an existing `output_path` is removed.
    """
    _paths.validate_file_type(output_path, allow_store=allow_store)
    with ExitStack() as stack:
        with _report_unwritable_directory(output_path):
            stack.enter_context(_lock_output(output_path))
        _paths.validate_output_path(output_path, input_path, overwrite=overwrite, allow_in_place=allow_in_place)
        resolved_path = output_path.resolve()
        with _report_unwritable_directory(output_path):
            directory = tempfile.TemporaryDirectory(
                ".partial", f".{resolved_path.name}.", resolved_path.parent, ignore_cleanup_errors=True
            )
        temporary_path = Path(stack.enter_context(directory)) / f"output{output_path.suffix}"
        stack.callback(disable_interrupts)
        if allow_store and (output_path.is_dir() or ".zarr" in (output_path.suffix, resolved_path.suffix)):
            temporary_path.mkdir()
        with detect_modification(output_path, "OUT"):
            yield temporary_path
            if temporary_path.is_file():
                with temporary_path.open("rb+") as file:
                    os.fsync(file.fileno())
        disable_interrupts()
        raise_if_interrupted()
        _commit_output(temporary_path, resolved_path, _paths.find_enclosing_nodes(output_path))


@contextmanager
def detect_modification(path: Path, argument_name: str) -> Iterator[None]:
    """Raise RuntimeError at the end of the block if another process created, modified or replaced `path`."""

    def read_file_versions() -> set[tuple[int, int, int]]:
        statuses = map(Path.lstat, _paths.list_tree(path.resolve())) if path.exists() else ()
        return {(status.st_ino, status.st_size, status.st_mtime_ns) for status in statuses}

    initial_versions = read_file_versions()
    yield
    if read_file_versions() != initial_versions:
        raise RuntimeError(
            f"Another process modified {argument_name}={path} during the command, so no result was written. "
            "Run the command again."
        )


def get_checkpoint_directory(output_path: Path) -> Path:
    """Return the directory for the checkpoint files of OUT, which is outside any zarr store."""
    root = _paths.find_store_root(output_path)
    directory = root.with_name(f".{'.'.join(output_path.resolve().relative_to(root.parent).parts)}.checkpoint")
    if directory.is_symlink() or directory.is_file() or _paths.is_zarr_node(directory):
        raise FileExistsError(
            f"{directory} is reserved for the checkpoint files of OUT, but is a link, file or store. Rename it."
        )
    return directory


def remove_checkpoint(directory: Path, *, keep_files: bool) -> None:
    """Remove the checkpoint files unless `keep_files`, and then `directory` if it is empty."""
    with suppress(OSError):
        for path in () if keep_files else directory.glob("*.npz"):
            path.unlink()
        directory.rmdir()


@contextmanager
def _report_unwritable_directory(output_path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        directory = Path(error.filename).parent if error.filename else output_path.parent
        raise OSError(f"Cannot write OUT={output_path} in {directory}: {error.strerror}. Pass another OUT.") from error


@contextmanager
def _lock_output(output_path: Path) -> Iterator[None]:
    """Hold an exclusive lock. The tables of one zarr store share a lock, since they share consolidated metadata."""
    from filelock import FileLock, Timeout

    root = _paths.find_store_root(output_path)
    lock_path = root.with_name(f".{root.name}.lock")
    lock_path.parent.stat()  # FileLock would create a missing directory.
    lock = FileLock(lock_path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        click.echo(f"Waiting for another command that is writing {root}.", err=True)
        lock.acquire()
    try:
        yield
    finally:
        # Unlinking before the release is safe: a waiting FileLock discards an unlinked inode and retries.
        with suppress(OSError):
            if lock_path.stat().st_size == 0:
                lock_path.unlink()
        lock.release()


def _commit_output(temporary_path: Path, output_path: Path, enclosing_nodes: list[Path]) -> None:
    if not temporary_path.exists():
        output_path.unlink(missing_ok=True)
        return
    if output_path.exists() and output_path.is_dir() == temporary_path.is_dir():
        _copy_tree_permissions(output_path, temporary_path)
    if not (temporary_path.is_dir() and output_path.exists()):
        temporary_path.replace(output_path)
        return
    # rename(2) cannot replace a non-empty directory.
    backup_path = output_path.rename(temporary_path.with_name("previous"))
    try:
        temporary_path.rename(output_path)
        _update_consolidated_metadata(enclosing_nodes)
    except BaseException:
        if output_path.exists():
            output_path.rename(temporary_path)
        backup_path.rename(output_path)
        with suppress(OSError):
            _update_consolidated_metadata(enclosing_nodes)
        raise


def _update_consolidated_metadata(nodes: list[Path]) -> None:
    from ._stores import consolidate_metadata, is_consolidated

    for node in filter(is_consolidated, nodes):
        # zarr replaces the metadata files, which resets their permissions.
        metadata_paths = [node / name for name in _paths.ZARR_METADATA_FILES if (node / name).exists()]
        statuses = [path.stat() for path in metadata_paths]
        consolidate_metadata(node)
        for path, status in zip(metadata_paths, statuses, strict=True):
            _set_ownership(path, status)
            path.chmod(status.st_mode)


def _copy_tree_permissions(source_root: Path, destination_root: Path) -> None:
    """Copy owner, group, mode and ACL by relative path. New entries get those of the root or of its metadata file."""
    default_file = next(filter(Path.is_file, (source_root / name for name in _paths.ZARR_METADATA_FILES)), source_root)
    for destination in _paths.list_tree(destination_root):
        source = source_root / destination.relative_to(destination_root)
        if not source.exists() or source.is_dir() != destination.is_dir():
            source = source_root if destination.is_dir() else default_file
        shutil.copystat(source, destination)
        os.utime(destination)  # copystat also copied the modification time.
        _set_ownership(destination, source.stat())
        shutil.copymode(source, destination)  # chown can clear the setgid bit.


def _set_ownership(path: Path, status: os.stat_result) -> None:
    """Set the group and the owner, each if the process is permitted to."""
    if os.name == "posix":
        for user_id, group_id in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, user_id, group_id)
