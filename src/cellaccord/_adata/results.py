"""The base class of the typed results that are stored in uns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, ClassVar, Self

from anndata import AnnData

from .._execution.cache import get_library_version
from .._execution.progress import logger
from .._validation import format_names
from .objects import Entries, validate_adata_type, write_entries
from .references import ColumnKey, resolve_key

FORMAT_VERSION = 2
LIBRARIES = ("cellaccord", "anndata", "scanpy", "numpy", "scipy", "scikit-learn", "numba", "igraph", "leidenalg")


class StaleResultError(ValueError):
    """The AnnData has changed, so that a stored result no longer describes it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """A record in uns. Each field is one entry of the record, unless a subclass overrides the conversions."""

    # The value of the record's "kind" entry, and the public function that writes the record.
    KIND: ClassVar[str]
    PRODUCER: ClassVar[str]
    # If True, params["key"] is the obs column that the result describes.
    SCORES_CLUSTERING: ClassVar[bool] = False

    versions: Mapping[str, str] = field(default_factory=lambda: {name: get_library_version(name) for name in LIBRARIES})

    @classmethod
    def get_slots(cls, key: str) -> dict[str, list[str]]:
        """Return the keys outside uns[key] that belong to the result, by AnnData attribute."""
        return {}

    @classmethod
    def migrate_format_1(cls, record: dict[str, Any]) -> dict[str, Any]:
        """Return a record of format 1 in format 2. Nested values belong to the user, and must not be modified."""
        return record

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Convert a record of the current format."""
        return cls(**{entry.name: record[entry.name] for entry in fields(cls)})

    def to_record(self) -> dict[str, Any]:
        """Return the entries of the record, as values that h5ad and zarr can store."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def get_recipe_record(self) -> Mapping[str, Any] | None:
        """Return the recipe that reproduces or refines the result's obs column, if the result is a clustering."""
        return None

    @classmethod
    def resolve_prefix(cls, adata: AnnData, key: ColumnKey, default_suffix: str) -> str:
        """Return the uns key of the result that `key` names, either directly or by the column that it scores."""
        name, stored_keys = resolve_key("key", key, "obs"), cls.list_keys(adata)
        if name in stored_keys:
            return name
        params = {prefix: adata.uns[prefix]["params"] for prefix in stored_keys}
        # A seed control does not measure the loss of cells, so it is selected only by its own key.
        matches = [
            prefix for prefix in params if params[prefix]["key"] == name and params[prefix].get("design") != "seeds"
        ]
        if len(matches) > 1 and f"{name}{default_suffix}" not in matches:
            raise KeyError(f"key={name!r} has several {cls.KIND} results. Pass one of {format_names(matches)}.")
        return matches[0] if len(matches) == 1 else f"{name}{default_suffix}"

    @classmethod
    def list_keys(cls, adata: AnnData) -> list[str]:
        """Return the uns keys that hold a result of this kind."""
        validate_adata_type(adata)
        return [
            key
            for key, record in adata.uns.items()
            if isinstance(record, Mapping) and "format_version" in record and str(record.get("kind")) == cls.KIND
        ]

    @classmethod
    def read(cls, adata: AnnData, key: str) -> Self:
        """Return the result in uns[key], migrated to the current format."""
        if key not in (stored_keys := cls.list_keys(adata)):
            raise KeyError(
                f"There is no {cls.KIND} result under key={key!r} (stored: {format_names(stored_keys)}). "
                f"Run {cls.PRODUCER} first."
            )
        record = dict(adata.uns[key])
        if (format_version := record["format_version"]) > FORMAT_VERSION:
            raise ValueError(
                f"uns[{key!r}] has format_version={format_version}; expected at most {FORMAT_VERSION}. "
                "Upgrade cellaccord."
            )
        return cls.from_record(cls.migrate_format_1(record) if format_version == 1 else record)

    @classmethod
    def check_writable(cls, adata: AnnData, key: str, *, copy: bool) -> None:
        """Raise ValueError if writing under `key` would replace anything except an earlier result of this kind."""
        if adata.is_view and adata.isbacked and not copy:
            raise ValueError(
                "adata is a view of a backed AnnData, which cannot be modified. "
                "Pass copy=True, or call adata.to_memory() first."
            )
        is_rerun = key in cls.list_keys(adata)
        slots = cls.get_slots(key)
        for slot, names in (slots | {"uns": [key, *slots.get("uns", ())]}).items():
            container = getattr(adata, slot)
            for name in names:
                # On disk, a data frame's index and columns share one namespace.
                if slot in ("obs", "var") and name in (container.index.name, "_index"):
                    raise ValueError(f"{name!r} is the name of the index of {slot}. Pass another key_added.")
                if name in container and not is_rerun:
                    raise ValueError(
                        f"{slot}[{name!r}] exists and is not part of a stored {cls.KIND} result. "
                        "Delete it, or pass another key_added."
                    )

    def write(self, adata: AnnData, key: str, entries: Entries, start_time: datetime) -> None:
        """Store the record and `entries` atomically, and log them. A value of None deletes its key.

        Outputs of an earlier result under `key` that are not in `entries` are deleted.
        """
        updates: dict[str, dict[str, Any]] = {slot: dict.fromkeys(names) for slot, names in self.get_slots(key).items()}
        # scanpy chose these colors for the earlier categories.
        updates["uns"] = updates.get("uns", {}) | {f"{name}_colors": None for name in updates.get("obs", ())}
        for slot, values in entries.items():
            updates.setdefault(slot, {}).update(values)
        updates["uns"][key] = {"kind": self.KIND, "format_version": FORMAT_VERSION, **self.to_record()}
        write_entries(adata, updates)
        written = [
            f"{slot}[{name!r}]" for slot, values in updates.items() for name in values if values[name] is not None
        ]
        logger.info("finished: added %s", ", ".join(written), time=start_time)
