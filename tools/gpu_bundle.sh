#!/usr/bin/env bash
# Packs the GPU's tests and benchmarks with the wheel. Run it as `./dev gpu-bundle`.
# Usage: gpu_bundle.sh WHEEL OUTPUT
set -euo pipefail
root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/aethergraph-gpu
mkdir "$bundle"

cp "$1" "$bundle"
env --chdir="$root" cp --parents -t "$bundle" pyproject.toml \
  benchmarks/{__init__,gpu,harness}.py rigs/{__init__,slots}.py \
  tests/{conftest,rdma/test_stages,support/__init__}.py
env --chdir="$root" cp --parents -t "$bundle" \
  benchmarks/{gpu_caching,make_graph,setups,training}.py \
  tests/{client/test_device,client/test_feature_cache,client/test_q8,support/pyg}.py
env --chdir="$root" cp --parents --recursive -t "$bundle" tests/golden/q8-v1
cat >"$bundle/run" <<'EOF'
#!/usr/bin/env bash
# Needs a GPU, and a python3 of 3.12 or later with torch, torch_geometric, psutil and pytest.
set -euo pipefail
cd "$(dirname "$0")"
python3 -c 'import torch; assert torch.cuda.is_available(), "PyTorch sees no GPU"'
python3 -m pip install --quiet --no-index --no-deps --upgrade --target site ./*.whl
export PYTHONPATH=$PWD/site${PYTHONPATH:+:$PYTHONPATH}
# So that no two streams of a test share a queue, and wait for each other.
export CUDA_DEVICE_MAX_CONNECTIONS=32
status=0
python3 -m pytest --quiet || status=$?
python3 -m benchmarks.gpu
python3 -m benchmarks.gpu_caching
exit "$status"
EOF
chmod +x "$bundle/run"
tar --create --gzip --file "$2" --directory "$scratch" aethergraph-gpu
echo "$2"
