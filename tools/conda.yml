# Builds the conda recipe in tests/package.
name: conda
channels:
  - conda-forge
dependencies:
  - rattler-build=0.63
