# What `--config=aarch64` and `--config=macos` need. tools/cross_packages.py adds the libraries.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - qemu-execve-aarch64=10
