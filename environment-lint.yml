# The headers for tools/tidy/own_declarations.cc, which must be of environment.yml's Clang.
channels:
  - conda-forge
dependencies:
  - clangdev=22
