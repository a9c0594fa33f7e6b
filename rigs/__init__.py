"""Stand-ins for networks and brokers, which the tests and the benchmarks share."""
