"""Fuzzers for the parsers that we wrote."""
