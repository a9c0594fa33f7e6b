# The Python that `./dev exec` and pytest run. It is separate from environment.yml because pyg-lib
# needs a libtorch built against an older abseil than Bazel and gRPC are.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - numpy=2
  - etcd
  - fio
  - grpcio
  - grpcurl
  - kafkacat
  - kubernetes-helm
  - matplotlib-base
  - networkx
  - pandas
  - pip
  - protobuf
  - psutil
  - pyarrow
  - pyg-lib=0.4
  - pytest=9
  - pytest-xdist
  - pytorch 2.* cpu*  # Spaces, because py-rattler rejects the form with "=" here.
  - pytorch_geometric=2
  - tqdm
