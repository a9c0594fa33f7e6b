# Build it in the unpacked server tarball: docker build -t aethergraph:0.2.0 -f deploy/Dockerfile .
ARG BASE=debian:12-slim
FROM $BASE

# The daemon loads these only for --rdma and --xdp, and the certificates only for a TLS peer.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates ibverbs-providers libxdp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin aethergraph \
    && install -d -o aethergraph -g aethergraph /var/lib/aethergraph

COPY bin /opt/aethergraph/bin
COPY lib /opt/aethergraph/lib
COPY licenses /opt/aethergraph/licenses
ENV PATH=/opt/aethergraph/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# A number, which Kubernetes can tell from root's.
USER 10001:10001
VOLUME /var/lib/aethergraph
EXPOSE 50051 9464
ENTRYPOINT ["/opt/aethergraph/bin/aethergraphd"]
CMD ["--help"]
