"""Recipes: the public descriptions of a clustering."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, asdict, dataclass, fields
from typing import Any, Literal

from .. import _validation
from .._adata.references import resolve_key
from .._adata.scanpy_records import convert_scalar
from .._cluster.kmeans import KMeansClusterer
from .._cluster.leiden import LeidenClusterer
from .._cluster.registry import LEIDEN_FLAVORS
from .._neighbors.config import METHODS
from .user_functions import FunctionClusterer, UserFunction


class _LibraryRecipe:
    def __repr__(self) -> str:
        # Defaults are omitted, so that an error message can show a short call to paste.
        arguments = [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in fields(self)  # type: ignore[arg-type]
            if field.default is MISSING or field.name == "resolution" or getattr(self, field.name) != field.default
        ]
        return f"ca.tl.{type(self).__name__}({', '.join(arguments)})"

    def _resolve_accessor(self, name: str, slot: Literal["obsm", "obsp"]) -> None:
        object.__setattr__(self, name, resolve_key(name, getattr(self, name), slot))


@dataclass(frozen=True, repr=False)
class LeidenRecipe(_LibraryRecipe):
    """A Leiden clustering, as `scanpy.tl.leiden` runs it.

    Parameters
    ----------
    resolution, n_iterations, use_weights
        As in scanpy.
    flavor
        The library: ``"igraph"``, ``"leidenalg"`` or ``"networkit"``; or ``"native"`` for cellaccord's own Leiden.
    seed
        The optimizer's seed. It is the same in every run.
    seeding
        The scanpy argument that the seed was given to. ``"rng"`` and ``"random_state"`` give different labels.
    directed
        By default True for leidenalg only.
    single_edges
        Hold each undirected edge once, as scanpy's V2 preset does, and not twice.
    graph_key
        The connectivities in obsp.
    use_rep, n_pcs, n_neighbors, metric, method
        How to rebuild the graph. None means as `scanpy.pp.neighbors` recorded. Any other value describes a new
        graph, which is not compared with the stored one.

    Examples
    --------
    >>> import cellaccord as ca
    >>> ca.tl.LeidenRecipe(0.5, flavor="leidenalg", n_iterations=-1)
    ca.tl.LeidenRecipe(resolution=0.5, flavor='leidenalg', n_iterations=-1)
    """

    resolution: float = 1.0
    flavor: Literal["igraph", "leidenalg", "networkit", "native"] = "igraph"
    n_iterations: int = 2
    seed: int = 0
    seeding: Literal["random_state", "rng"] = "random_state"
    directed: bool | None = None
    use_weights: bool = True
    single_edges: bool = False
    graph_key: str = "connectivities"
    use_rep: str | None = None
    n_pcs: int | None = None
    n_neighbors: int | None = None
    metric: str | None = None
    method: Literal["umap", "gauss", "jaccard"] | None = None

    def __post_init__(self) -> None:
        self._resolve_accessor("graph_key", "obsp")
        self._resolve_accessor("use_rep", "obsm")
        _validation.validate_positive("resolution", self.resolution)
        _validation.validate_choice("flavor", self.flavor, LEIDEN_FLAVORS)
        _validation.validate_integer("n_iterations", self.n_iterations, minimum=-1)
        _validation.validate_integer("seed", self.seed, minimum=0, maximum=_validation.MAX_SEED)
        _validation.validate_choice("seeding", self.seeding, ["random_state", "rng"])
        _validation.validate_choice("method", self.method, [None, *METHODS])
        if self.n_neighbors is not None:
            _validation.validate_integer("n_neighbors", self.n_neighbors, minimum=2)

    @property
    def is_directed(self) -> bool:
        """Whether the library receives a directed graph."""
        return self.flavor == "leidenalg" if self.directed is None else self.directed

    @property
    def overrides_graph(self) -> bool:
        """Whether the recipe replaces any recorded parameter of the graph."""
        return any(
            value is not None for value in (self.use_rep, self.n_pcs, self.n_neighbors, self.metric, self.method)
        )

    def create_clusterer(self) -> LeidenClusterer:
        """Return the clusterer of the recipe's library."""
        params: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(LeidenClusterer)}
        params["directed"] = self.is_directed
        return LEIDEN_FLAVORS[self.flavor](**params)

    def to_record(self) -> dict[str, Any]:
        """Return the recipe as it is stored in uns."""
        return {"algorithm": "leiden", **asdict(self), "directed": self.is_directed}


@dataclass(frozen=True, repr=False)
class KMeansRecipe(_LibraryRecipe):
    """A k-means clustering, as `sklearn.cluster.KMeans` runs it.

    Parameters
    ----------
    n_clusters, n_init, max_iter
        As in scikit-learn.
    seed
        Its ``random_state``, the same in every run.
    use_rep, n_pcs
        The obsm entry, or ``"X"``, and how many of its columns. None chooses as scanpy does.

    Examples
    --------
    >>> import cellaccord as ca
    >>> ca.tl.KMeansRecipe(8, use_rep="X_pca")
    ca.tl.KMeansRecipe(n_clusters=8, use_rep='X_pca')
    """

    n_clusters: int
    n_init: int | Literal["auto"] = 10
    max_iter: int = 300
    seed: int = 0
    use_rep: str | None = None
    n_pcs: int | None = None

    def __post_init__(self) -> None:
        self._resolve_accessor("use_rep", "obsm")
        for name in ("n_clusters", "max_iter") if self.n_init == "auto" else ("n_clusters", "n_init", "max_iter"):
            _validation.validate_integer(name, getattr(self, name), minimum=1)
        _validation.validate_integer("seed", self.seed, minimum=0, maximum=_validation.MAX_SEED)

    def create_clusterer(self) -> KMeansClusterer:
        """Return scikit-learn's clusterer."""
        return KMeansClusterer(n_clusters=self.n_clusters, n_init=self.n_init, max_iter=self.max_iter, seed=self.seed)

    def to_record(self) -> dict[str, Any]:
        """Return the recipe as it is stored in uns."""
        return {"algorithm": "kmeans", **asdict(self)}


@dataclass(frozen=True)
class FunctionRecipe:
    """A user's function from an AnnData to one label per cell."""

    function: UserFunction

    def create_clusterer(self) -> FunctionClusterer:
        """Return a clusterer that calls the function."""
        return FunctionClusterer(function=self.function)

    def to_record(self) -> dict[str, Any]:
        """Return the function's name. Its code is never stored."""
        return {"algorithm": "callable", "name": self.function.name}


type LibraryRecipe = LeidenRecipe | KMeansRecipe
type Recipe = LibraryRecipe | FunctionRecipe
type RecipeArgument = LibraryRecipe | Callable[..., Any] | None


def resolve_recipe(recipe: RecipeArgument) -> Recipe | None:
    """Validate the `recipe` argument of a tool."""
    if recipe is None or isinstance(recipe, LeidenRecipe | KMeansRecipe):
        return recipe
    if not callable(recipe):
        raise TypeError(
            f"recipe={recipe!r} is invalid. Pass a ca.tl.LeidenRecipe, a ca.tl.KMeansRecipe, "
            "or a function from AnnData to labels."
        )
    return FunctionRecipe(UserFunction.capture(recipe))


def parse_recipe_record(record: Mapping[str, Any]) -> LibraryRecipe:
    """Return the recipe that `to_record` stored."""
    recipe_type = {"leiden": LeidenRecipe, "kmeans": KMeansRecipe}[record["algorithm"]]
    return recipe_type(**{field.name: convert_scalar(record[field.name]) for field in fields(recipe_type)})
