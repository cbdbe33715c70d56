"""The choice between the library that made the labels and the native Leiden kernel."""

from dataclasses import replace
from typing import Literal

from .._cluster.leiden import LeidenClusterer
from .._cluster.native_leiden import NativeLeiden
from .._cluster.protocol import Clusterer
from .label_steps import SubclusterStep
from .pipeline import Pipeline
from .recipes import LeidenRecipe, Recipe

type Engine = Literal["library", "native"]

ENGINES = "library", "native"


def convert_clusterer(clusterer: Clusterer, engine: Engine) -> Clusterer:
    """Return the clusterer that `engine` runs."""
    if engine == "library":
        return clusterer
    if not isinstance(clusterer, LeidenClusterer):
        raise ValueError(f'engine="native" runs only Leiden, and the recipe is {clusterer.name}. Omit engine.')
    return NativeLeiden.from_clusterer(clusterer)


def convert_pipeline(pipeline: Pipeline, engine: Engine) -> Pipeline:
    """Return the pipeline in which `engine` runs every clustering."""
    if engine == "library":
        return pipeline
    steps = tuple(step.get_fastest_variant() for step in pipeline.steps)
    label_steps = tuple(
        replace(step, clusterer=convert_clusterer(step.clusterer, engine)) if isinstance(step, SubclusterStep) else step
        for step in pipeline.label_steps
    )
    clusterer = convert_clusterer(pipeline.clusterer, engine)
    return replace(pipeline, steps=steps, clusterer=clusterer, label_steps=label_steps)


def convert_recipe(recipe: Recipe, engine: Engine) -> Recipe:
    """Return the recipe that reproduces the labels of `engine`, for a tool that stores new clusterings."""
    return replace(recipe, flavor="native") if engine == "native" and isinstance(recipe, LeidenRecipe) else recipe
