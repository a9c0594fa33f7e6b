apiVersion: v2
name: aethergraph
description: A graph-sampling daemon for training graph neural networks.
version: 0.2.0
appVersion: "0.2.0"
