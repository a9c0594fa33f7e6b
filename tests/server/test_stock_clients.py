"""The examples of docs/daemon.md, as they stand there."""

import base64
import json
import re
import shutil

import numpy as np
import pytest
from support import ROOT, ring, run

import aethergraph as ag
from rigs.certificates import Authority

SECTION = (ROOT / "docs/daemon.md").read_text().partition("## Other clients")[2]
GRPCURL, GENERATE = re.findall(r"```sh\n(.*?)```", SECTION, re.DOTALL)
(PYTHON,) = re.findall(r"```python\n(.*?)```", SECTION, re.DOTALL)


def shell(script, address, directory):
    result = run("bash", "-ec", script.replace("127.0.0.1:50051", address), cwd=directory)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("secured", [False, True])
def test_grpcurl_writes_and_samples(serve, tmp_path, monkeypatch, secured):
    script, flags = GRPCURL, []
    if secured:
        certificate, key = Authority(tmp_path, "ca").sign("daemon")
        (tmp_path / "tokens").write_text("abc")
        monkeypatch.setenv("AETHERGRAPH_TOKEN", "abc")
        flags = [f"--tls-cert={certificate}", f"--tls-key={key}", f"--token-file={tmp_path}/tokens"]
        script = script.replace("-plaintext", re.search("`(-cacert .*?)`", SECTION)[1])
    output = shell(script, serve(ring(5), *flags).address, tmp_path)
    written, reply = json.loads("[" + output.replace("}\n{", "},{") + "]")
    assert written == {"epoch": "1"}
    arrays, values = {}, np.frombuffer(base64.b64decode(reply["chunk"]), np.int64)
    for array in reply["header"]["arrays"]:
        name, size = array["name"], np.prod(np.array(array["shape"], int))
        arrays[name], values = np.split(values, [size])
    assert sorted(arrays["n_id"]) == [0, 2, 3]


def test_generated_stubs_write_and_sample(serve, tmp_path):
    address = serve(ring(5, x=np.ones((5, 3), np.float32))).address
    shutil.copytree(ROOT / "proto", tmp_path / "proto")
    script = f"{GENERATE}no_grpc_proxy=127.0.0.1 python - <<'END'\n{PYTHON}END"
    assert sorted(json.loads(shell(script, address, tmp_path))) == [0, 2, 3]
    assert ag.connect(address).has_edge(0, 3)
