# The real server that the agent's metrics are tested with.
name: jobfit-prometheus
channels:
  - conda-forge
dependencies:
  - prometheus
