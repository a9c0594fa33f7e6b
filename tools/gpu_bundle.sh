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
cd "$root"
# The files that have a test with the mark `gpu`, so that a new one cannot be left out.
tests=$(python -m pytest --collect-only --quiet -m gpu | sed -n 's/::.*//p' | sort -u)
# shellcheck disable=SC2086
cp --parents --recursive -t "$bundle" pyproject.toml benchmarks/*.py rigs/*.py \
  tests/conftest.py tests/support/*.py tests/golden/q8-v1 $tests
cat >"$bundle/run" <<'EOF'
#!/usr/bin/env bash
# Needs a GPU, and a python3 of 3.11 or later with torch, torch_geometric, psutil and pytest.
set -euo pipefail
cd "$(dirname "$0")"
python3 -c 'import torch; assert torch.cuda.is_available(), "PyTorch sees no GPU"'
python3 -m pip install --quiet --no-index --no-deps --upgrade --target site ./*.whl
export PYTHONPATH=$PWD/site${PYTHONPATH:+:$PYTHONPATH}
# So that no two streams of a test share a queue, and wait for each other.
export CUDA_DEVICE_MAX_CONNECTIONS=32
status=0
python3 -m pytest --quiet -m gpu --continue-on-collection-errors || status=$?
python3 -m benchmarks.gpu || status=$?
python3 -m benchmarks.gpu_caching || status=$?
exit "$status"
EOF
chmod +x "$bundle/run"
tar --create --gzip --file "$2" --directory "$scratch" aethergraph-gpu
echo "$2"
