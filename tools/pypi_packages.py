"""Adds to the training environment what conda-forge has no build of that fits with pyg-lib.

Usage: pypi_packages.py CONDA_PREFIX
"""

import subprocess
import sys

PACKAGES = [
    "deltalake==1.*",
    "duckdb==2.*",
    "opentelemetry-exporter-otlp-proto-grpc==1.*",
    "opentelemetry-sdk==1.*",
    "polars==1.*",
    "pytorch-frame==0.3.*",
    "pytorch-lightning==2.*",
    "ray[data,train]==2.*",
    "relbench==3.*",
]

if __name__ == "__main__":
    pip = [f"{sys.argv[1]}/bin/python", "-Im", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, "--root-user-action=ignore", *PACKAGES], stdout=sys.stderr, check=True)
