"""Inputs that the benchmarks and the tests both make."""
