# The language runtimes and programs whose real memory errors tests/runtimes provokes.
name: jobfit-runtimes
channels:
  - conda-forge
dependencies:
  - go-nocgo
  - joblib
  - julia
  - numpy
  - r-base
  - ruby
