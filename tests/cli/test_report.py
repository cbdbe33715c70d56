import base64
import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from anndata.acc import A
from cli.command_helpers import SPECIAL_NAMES, assert_rejected_without_changes, run_command, write_store
from helpers import create_labeled_adata, take_snapshot
from matplotlib.image import imread

import cellaccord as ca
from cellaccord.cli._formatting import format_jaccard


@pytest.fixture
def render_report(tmp_path):
    def render_html(adata, **options):
        ca.write_report(adata, tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return render_html


def parse_conclusions(html):
    rows = re.findall(r'<th class="\w+">([^<]+)</th>\s*<td>(.*?)<div', html, re.DOTALL)
    return {label: re.findall(r'"item">([^<]*)', items) for label, items in rows}


def test_command_escapes_user_text(counts, tmp_path):
    ca.tl.standard_leiden(counts, 3, key_added="<u>")
    ca.tl.subsample_stability(counts, "<u>", n_runs=3, n_jobs=1)
    counts.obs["<u>"] = counts.obs["<u>"].cat.rename_categories(dict(zip("01234", SPECIAL_NAMES, strict=True)))
    counts.obs["<s>"] = np.resize(["<em>", "b"], 150)
    input_path = write_store(counts, tmp_path / "<i>{{ 6 * 7 }}.h5ad")
    run_command("report", input_path, tmp_path / "report.html", "--groupby", "<s>", "--key", "<u>")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    for name in ("T/NK", "&lt;b&gt;", "$x$", "NA", "Müller", "&lt;em&gt;"):
        assert f"<th>{name}</th>" in html
    assert "<h1>&lt;i&gt;{{ 6 * 7 }}.h5ad</h1>" in html
    assert not any(markup in html for markup in ("<b>", "<i>", "<u>", "<s>", "<em>", "<script", '="http'))
    assert "3 runs give only rough scores" in html


def test_conclusions_name_trusted_merging_splitting_and_donor_specific_clusters(render_report):
    adata = create_labeled_adata(leiden=np.repeat([*"abcde"], 40), donor=["x", "y"] * 80 + ["z"] * 40)
    run_labels = (
        adata.obs["leiden"].replace("c", "b").mask((adata.obs["leiden"] == "d") & (adata.obs["donor"] == "x"), "f")
    )
    ca.tl.score_runs(adata, runs=[run_labels] * 2)
    expected = {"Trust": ["a"], "Merge": ["b + c"], "Unstable": ["d"], "From one donor": ["e (z)"]}
    assert parse_conclusions(render_report(adata)) == expected


def test_stable_cuts_through_gradient_are_not_trusted(render_report):
    positions = np.r_[np.linspace(0, 30, 600), np.full(200, 60)]
    adata = create_labeled_adata(leiden=np.repeat([*"abcd"], 200))
    adata.obsm["X_pca"] = np.random.default_rng(0).normal(size=(800, 5)) + np.outer(positions, np.eye(5)[0])
    ca.tl.score_separation(adata, use_rep="X_pca")
    assert parse_conclusions(render_report(adata)) == {"One gradient": ["a ~ b ~ c"]}
    ca.tl.score_runs(adata, runs=[adata.obs["leiden"]] * 2)
    expected = {"Trust": ["d"], "One gradient": ["a ~ b ~ c"], "Stable slices": [*"abc"]}
    assert parse_conclusions(render_report(adata)) == expected


def test_sections_are_ordered_distinct_and_linked(analyzed, render_report):
    ca.tl.subsample_stability(analyzed, fraction=0.5, n_runs=2, n_jobs=1, key_added="halves")
    snapshot = take_snapshot(analyzed)
    html = render_report(analyzed)
    assert (take_snapshot(analyzed), plt.get_fignums()) == (snapshot, [])
    headings = re.findall(r"<h[23][^>]*>[\d.]* ?([^<]+)", html)
    assert len(set(headings)) == len(headings)
    expected = ["Conclusions", "Contents", "Stability", "Further test: halves", "Imputation audit", "Methods"]
    assert [heading for heading in headings if heading in expected] == expected
    assert re.findall(r'href="#([^"]+)', html) == re.findall(r'id="(section[^"]+)', html)
    assert {"Jaccard", "SE", "Jaccard, seeds", "Dissolved", "Score"} <= set(re.findall(r"<dt>([^<]+)", html))
    [methods] = re.findall(r'"methods">([^<]+)', html)
    for expected_text in (
        "igraph, resolution 1) on a 15-nearest-neighbor graph in 20 dimensions",
        "6 random subsets of 80% of the cells. Each run repeated the neighbor search and the clustering, and reused",
        "4 other random seeds",
        f"cellaccord {ca.__version__}",
    ):
        assert expected_text in methods
    assert len(re.findall("doi:", html)) == len(set(re.findall(r"\w+(?: et al\.)? 20\d\d", methods))) == 4


def test_keys_select_results_and_stale_results_take_one_line(analyzed, render_report):
    html = render_report(analyzed, keys="ccimpute", title="Only imputation")
    assert ("<h1>Only imputation" in html, "Imputation audit" in html, "leiden" in html) == (True, True, False)
    html = render_report(analyzed[:300].copy(), keys=[A.obs["leiden"]])
    [line] = [line for line in html.splitlines() if "leiden" in line]
    stale_keys = re.search(r"\(stale\): (.*)\.</p>", line)[1].split(", ")
    assert set(stale_keys) == set(ca.get.stored_results(analyzed).query("column == 'leiden'").index)
    assert "leiden_stability" in stale_keys
    with pytest.raises(KeyError, match=r"'louvain'.*'leiden'"):
        render_report(analyzed, keys=["louvain"])


def test_inflated_scores_are_flagged_in_conclusions_and_methods(counts, render_report):
    ca.pp.ccimpute(counts)
    ca.tl.standard_leiden(counts, layer="ccimpute")
    ca.tl.subsample_stability(counts, n_runs=2, refit=None, n_jobs=1)
    html = render_report(counts, keys="leiden")
    assert html.index("too optimistic") < html.index("<nav>") < html.index("overestimates stability")


def test_jaccard_below_threshold_is_not_displayed_as_threshold():
    assert list(map(format_jaccard, [0.74999, 0.75, 0.29, 1])) == ["0.749", "0.750", "0.290", "1.000"]


def test_command_requires_results_and_html_suffix(counts, tmp_path):
    path = write_store(counts, tmp_path / "in.h5ad")
    assert_rejected_without_changes(tmp_path, "no cellaccord results", "report", path, tmp_path / "report.html")
    assert_rejected_without_changes(tmp_path, "expected '.html'", "report", path, tmp_path / "report.pdf")
    with pytest.raises(ValueError, match=r"expected '\.html'"):
        ca.write_report(counts, path)


def test_2000_clusters_and_200_donors_are_listed_with_bounded_images(render_report):
    adata = create_labeled_adata(leiden=np.arange(8000) % 2000, donor=np.arange(8000) % 200)
    ca.tl.score_runs(adata, runs=[adata.obs["leiden"].sample(frac=0.8, random_state=seed) for seed in range(2)])
    html = render_report(adata)
    assert len(re.findall(r"<th>\d+</th>", html)) == 2 * 2000
    assert parse_conclusions(html)["Too small"][-1] == "1,900 more"
    images = [imread(io.BytesIO(base64.b64decode(data))) for data in re.findall(r'base64,([^"]+)', html)]
    assert max(max(image.shape) for image in images) <= 3600
