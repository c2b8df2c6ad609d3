# The Trino server that tests/trino runs reports on.
name: jobfit-trino
channels:
  - conda-forge
dependencies:
  - trino-server=434
