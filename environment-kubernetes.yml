# The programs that judge the chart and build the image. Only `./dev test-slow` creates it.
channels:
  - conda-forge
dependencies:
  - buildah=1
  - kubernetes-client=1.34
  - kubernetes-server=1.34
  - netavark=1  # buildah does not start without it, even where it makes no network.
