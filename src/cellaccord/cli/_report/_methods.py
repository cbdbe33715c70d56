"""The methods paragraph, generated from the stored parameters, steps and versions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from anndata import AnnData

import cellaccord as ca

from ._blocks import Section, create_definitions, create_list, create_paragraph
from ._clustering_section import describe_design
from ._results import Clustering, read_harmony_record

REFERENCES = {
    "Hennig 2007": "Hennig C (2007). Cluster-wise assessment of cluster stability. "
    "Computational Statistics & Data Analysis 52, 258-271. doi:10.1016/j.csda.2006.11.025",
    "Korsunsky et al. 2019": "Korsunsky I et al. (2019). Fast, sensitive and accurate integration of single-cell data "
    "with Harmony. Nature Methods 16, 1289-1296. doi:10.1038/s41592-019-0619-0",
    "Malec et al. 2022": "Malec M, Kurban H, Dalkilic M (2022). ccImpute: an accurate and scalable consensus "
    "clustering based algorithm to impute dropout events in the single-cell RNA-seq data. BMC Bioinformatics 23, 291. "
    "doi:10.1186/s12859-022-04814-8",
    "Traag et al. 2019": "Traag VA, Waltman L, van Eck NJ (2019). From Louvain to Leiden: guaranteeing well-connected "
    "communities. Scientific Reports 9, 5233. doi:10.1038/s41598-019-41695-z",
    "Wolf et al. 2018": "Wolf FA, Angerer P, Theis FJ (2018). SCANPY: large-scale single-cell gene expression data "
    "analysis. Genome Biology 19, 15. doi:10.1186/s13059-017-1382-0",
}
MAX_LISTED_VALUES = 20
STEP_CITATIONS = {"Harmony": "Korsunsky et al. 2019", "imputation": "Malec et al. 2022"}
# The recipe describes these steps.
RECIPE_STEPS = (
    "embedding",
    "expression",
    "graph",
    "input",
    "coordinates",
    "neighbors",
    "Leiden",
    "k-means",
    "function",
)
STEP_NOUNS = {"embedding": "the embedding", "expression": "the expression matrix", "graph": "the neighbor graph"}
STEP_NOUNS |= {"input": "the input data", "neighbors": "the neighbor search"}
STEP_NOUNS |= dict.fromkeys(("function", "Leiden", "k-means"), "the clustering")


@dataclass
class _MethodsWriter:
    """Generates the sentences, and collects the results that they describe."""

    adata: AnnData
    infos: dict[str, ca.get.ResultInfo] = field(default_factory=dict)

    def read_info(self, key: str) -> ca.get.ResultInfo:
        return self.infos.setdefault(key, ca.get.result_info(self.adata, key))

    def describe_imputation(self, key: str, *, has_audit: bool) -> Iterator[str]:
        params = self.read_info(key).params
        batches = f", within each value of “{params['batch_key']}”" if params["batch_key"] else ""
        yield (
            f"Dropouts were imputed by consensus clustering, based on ccImpute (Malec et al. 2022), with the "
            f"{params['flavor']} flavor, k = {params['n_clusters']} and a consensus threshold of "
            f"{params['threshold']:g}{batches}."
        )
        if has_audit:
            yield (
                f"The imputation was audited by hiding {self.read_info(f'{key}_audit').params['hide']:.0%} of the "
                "observed values, and by testing for markers after permuting genes between two groups of cells."
            )

    def describe_clustering(self, clustering: Clustering) -> Iterator[str]:
        for index, key in enumerate(clustering.stability_keys):
            info, steps = self.read_info(key), ca.get.pipeline_steps(self.adata, key)
            if index == 0:
                yield from self._describe_embedding(info.recipe, steps)
                yield from _describe_recipe(clustering.column, info.recipe)
            yield f"The stability of “{clustering.column}” was assessed with {describe_design(info)}."
            if info.params["design"] != "external":
                yield _describe_statuses(steps)
            if info.params.get("engine") == "native":
                yield "The runs used cellaccord's implementation of the Leiden algorithm."
            if "inflated_by" in info.replay:
                yield "The imputation was not repeated, which overestimates stability."
        for key in clustering.list_keys("stability"):
            if key not in clustering.stability_keys:
                yield f"As a control, the clustering was repeated with {describe_design(self.read_info(key))}."
        for key in clustering.list_keys("merged clusters"):
            limit = self.read_info(key).params["min_co_clustering"]
            yield f"Clusters with a relative co-clustering frequency of at least {limit:g} were merged (“{key}”)."
        for key in clustering.list_keys("separation"):
            yield (
                f"Adjacent clusters of “{clustering.column}” were tested for a gap in density, at an adjusted "
                f"significance level of {self.read_info(key).params['alpha']:g}."
            )
        for key in clustering.list_keys("consensus clusters"):
            params = self.read_info(key).params
            yield (
                f"Consensus clusters (“{key}”) were obtained by over-clustering with the Leiden algorithm "
                f"(Traag et al. 2019), and merging adjacent clusters that were within {params['min_distance']:g} "
                f"standard deviations or often co-clustered in {params['n_runs']} subsets."
            )
        for key in clustering.list_keys("stability sweep"):
            params = self.read_info(key).params
            yield (
                f"Values of {params['parameter']} from {min(params['values']):g} to {max(params['values']):g} were "
                f"compared on {params['n_runs']} subsets each, against simulated data without clusters."
            )

    def _describe_embedding(self, recipe: Mapping[str, Any], steps: Any) -> Iterator[str]:
        phrases = [
            f"{step} ({'; '.join(filter(None, [_simplify_detail(detail), STEP_CITATIONS.get(step)]))})"
            for step, detail in zip(steps["step"], steps["detail"], strict=True)
            if step not in (*RECIPE_STEPS, "clustering")
        ]
        if phrases:
            yield f"The data were processed by {_join_phrases(phrases)}."
            return
        obsm_key = _get_obsm_key(recipe)
        harmony = read_harmony_record(self.adata, obsm_key)
        if embedding := harmony.get("embedding") or self._find_standard_embedding(recipe):
            if embedding.get("target_sum"):
                yield f"Counts were normalized to {embedding['target_sum']:,.0f} per cell and log-transformed."
            yield f"A PCA with {embedding['n_components']} components was computed on {embedding['n_genes']:,} genes."
        if harmony:
            yield f"The components were integrated across “{harmony['batch']}” with Harmony (Korsunsky et al. 2019)."

    def _find_standard_embedding(self, recipe: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the steps of the PCA, if `ca.tl.standard_leiden` computed it for the graph of `recipe`."""
        results = ca.get.stored_results(self.adata)
        for key in results.index[results["kind"] == "standard Leiden"]:
            stored = ca.get.result_info(self.adata, key).recipe
            if stored["graph_key"] == recipe.get("graph_key") and "n_components" in stored["embedding"]:
                return stored["embedding"]
        return {}

    def describe_versions(self) -> str:
        infos = self.infos.values()
        libraries = ["cellaccord", "scanpy", *(info.recipe.get("flavor", "") for info in infos)]
        libraries += ["scikit-learn" for info in infos if info.recipe.get("algorithm") == "kmeans"]
        phrases = []
        for library in dict.fromkeys(libraries):
            if versions := sorted({info.versions[library] for info in infos if library in info.versions}):
                phrases.append(f"{library} {'/'.join(versions)}" + " (Wolf et al. 2018)" * (library == "scanpy"))
        return f"The analysis used {_join_phrases(phrases)}."

    def list_parameters(self) -> dict[str, str]:
        return {key: _format_parameters({**info.params, **info.recipe}) for key, info in self.infos.items()}


def build_methods_section(adata: AnnData, clusterings: Sequence[Clustering], audits: Mapping[str, bool]) -> Section:
    """Return the paragraph and its references. `audits` maps each imputation to whether it has an audit."""
    writer = _MethodsWriter(adata)
    sentences = [f"The data set comprises {adata.n_obs:,} cells and {adata.n_vars:,} genes."] if adata.n_vars else []
    for clustering in clusterings:
        sentences += writer.describe_clustering(clustering)
    if any(clustering.stability_keys for clustering in clusterings):
        sentences.append(
            "A cluster was considered stable if its mean Jaccard index with the most similar cluster of each run was "
            "at least 0.75 (Hennig 2007)."
        )
    for key, has_audit in audits.items():
        sentences += writer.describe_imputation(key, has_audit=has_audit)
    paragraph = " ".join([*sentences, writer.describe_versions()])
    references = [reference for citation, reference in REFERENCES.items() if citation in paragraph]
    parameters = Section("Parameters", [create_definitions(writer.list_parameters())])
    return Section("Methods", [create_paragraph(paragraph, "methods"), create_list(references)], [parameters])


def _format_parameters(parameters: Mapping[str, Any]) -> str:
    def format_value(value: Any) -> str:
        if isinstance(value, Mapping):
            return f"({_format_parameters(value)})"
        return f"{np.size(value):,} values" if np.size(value) > MAX_LISTED_VALUES else str(value)

    return ", ".join(
        f"{name}={format_value(value)}" for name, value in parameters.items() if value is not None and name != "digest"
    )


def _describe_recipe(column: str, recipe: Mapping[str, Any]) -> Iterator[str]:
    space = ""
    if "n_dimensions" in recipe:
        space = f" in {recipe['n_dimensions']} dimensions of {_get_obsm_key(recipe) or 'the expression matrix'}"
    match recipe["algorithm"]:
        case "leiden":
            neighbors = recipe.get("neighbors", {})
            graph = f"a {neighbors['n_neighbors']}-nearest-neighbor graph" if "n_neighbors" in neighbors else "a graph"
            yield (
                f"The clusters (“{column}”) come from the Leiden algorithm (Traag et al. 2019; {recipe['flavor']}, "
                f"resolution {recipe['resolution']:g}) on {graph}{space}."
            )
        case "kmeans":
            yield f"The clusters (“{column}”) come from k-means (k = {recipe['n_clusters']}){space}."
        case "callable":
            yield f"The clusters (“{column}”) come from the function {recipe['name']}."


def _describe_statuses(steps: Any) -> str:
    nouns, is_redone = steps["step"].replace(STEP_NOUNS), steps["status"] == "redone"
    sentence = f"Each run repeated {_join_phrases(list(nouns[is_redone].unique()))}"
    if is_redone.all():
        return f"{sentence}."
    return f"{sentence}, and reused {_join_phrases(list(nouns[~is_redone].unique()))} from all cells."


def _get_obsm_key(recipe: Mapping[str, Any]) -> str:
    match = re.match(r"obsm\[['\"](.*)['\"]\]", recipe.get("representation", ""))
    return match[1] if match else ""


def _simplify_detail(detail: str) -> str:
    """Remove the references to AnnData keys, and the quotes, from the parameters of a step."""
    return re.sub(r"ca\.pp\.ccimpute, |, with the parameters in uns\[.*\]|'", "", detail)


def _join_phrases(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
