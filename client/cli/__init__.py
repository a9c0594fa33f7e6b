"""The `aethergraph` command."""
