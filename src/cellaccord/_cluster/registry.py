"""The Leiden implementations, by the value of `LeidenRecipe.flavor`."""

from .igraph_leiden import IgraphLeiden
from .leiden import LeidenClusterer
from .leidenalg_leiden import LeidenalgLeiden
from .native_leiden import NativeLeiden
from .networkit_leiden import NetworkitLeiden

LEIDEN_FLAVORS: dict[str, type[LeidenClusterer]] = {
    clusterer.library: clusterer for clusterer in (IgraphLeiden, LeidenalgLeiden, NetworkitLeiden, NativeLeiden)
}
