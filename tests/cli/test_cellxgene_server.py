import gzip
import json
import os
import socket
import subprocess
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
import pytest
from cli.command_helpers import run_command, wait_until, write_store
from helpers import to_dense

pytestmark = [
    pytest.mark.filterwarnings("ignore:Observation names"),
    pytest.mark.skipif("CELLXGENE_ENV" not in os.environ, reason="CELLXGENE_ENV is not set"),
]

# The decoder of the binary responses is available only in cellxgene's environment.
DECODER_SOURCE = """
import sys
from server.common.fbs.matrix import decode_matrix_fbs
print(decode_matrix_fbs(sys.stdin.buffer.read()).iloc[:, 0].to_json(orient="values"))
"""


@pytest.fixture
def export_path(analyzed, tmp_path):
    analyzed.obs_names = ["duplicate", "duplicate", *analyzed.obs_names[2:]]
    analyzed.obsm["pca"] = analyzed.obsm.pop("X_pca")
    analyzed.obsm["UMAP"] = pd.DataFrame(analyzed.obsm["pca"][:, :2], analyzed.obs_names, ["UMAP1", "UMAP2"])
    analyzed.obs["count"] = pd.array([None, *range(699)], "Int64")
    analyzed.obs["flag"] = pd.array([None, *[True] * 699], "boolean")
    analyzed.obs["barcode"] = np.arange(700) + 2**40
    analyzed.obs["G1/S"] = pd.Categorical([None, *["NA"] * 699])
    analyzed.uns.update({"G1/S_colors": ["#ff000080"], "count_colors": ["red"]})
    input_path = write_store(analyzed, tmp_path / "in.h5ad", compat="0.14")
    run_command("export-cellxgene", input_path, tmp_path / "out.h5ad")
    return tmp_path / "out.h5ad"


def test_cellxgene_serves_scores_verdicts_embeddings_and_imputed_values(analyzed, export_path):
    bin_directory = f"{os.environ['CELLXGENE_ENV']}/bin"
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    def fetch_response(path, accept="application/json"):
        headers = {"Accept": accept, "Accept-Encoding": "gzip"}
        request = Request(f"http://127.0.0.1:{port}/api/v0.2/{path}", headers=headers)
        with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
            body = response.read()
            return gzip.decompress(body) if response.headers["Content-Encoding"] == "gzip" else body

    def fetch_column(path):
        body = fetch_response(path, "application/octet-stream")
        return json.loads(subprocess.check_output([f"{bin_directory}/python", "-c", DECODER_SOURCE], input=body))

    command = [f"{bin_directory}/cellxgene", "--no-upgrade-check", "launch", export_path, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--disable-annotations", "--disable-gene-sets-save"]
    with subprocess.Popen(command, cwd=export_path.parent) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_listening())
            assert server.poll() is None
            schema = json.loads(fetch_response("schema"))["schema"]
            assert json.loads(fetch_response("colors"))["G1_S"]["NA"] == "#ff0000"
            assert fetch_response("annotations/obs", "application/octet-stream")
            scores = fetch_column("annotations/obs?annotation-name=leiden_stability")
            verdicts = fetch_column("annotations/obs?annotation-name=leiden_stability_verdict")
            gene = analyzed.var["ccimpute_n_imputed"].idxmax()
            values = fetch_column(f"data/var?var:{schema['annotations']['var']['index']}={gene}")
        finally:
            server.terminate()
    assert {layout["name"] for layout in schema["layout"]["obs"]} == {"pca", "UMAP"}
    assert "holds" in verdicts
    np.testing.assert_allclose(np.array(scores, float), analyzed.obs["leiden_stability"], rtol=1e-6)
    np.testing.assert_allclose(values, to_dense(analyzed[:, gene].layers["ccimpute"])[:, 0], rtol=1e-6)
