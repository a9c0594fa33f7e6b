# The headers for the wheel's second extension: nanobind has the stable ABI only from Python 3.12.
channels:
  - conda-forge
dependencies:
  - python=3.11
