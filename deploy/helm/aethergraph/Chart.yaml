apiVersion: v2
name: aethergraph
description: A graph-sampling daemon for training graph neural networks.
version: 0.1.0
appVersion: "0.1.0"
