"""Benchmarks. Each module with a `main` function is a benchmark; `./dev bench NAME` runs it."""
