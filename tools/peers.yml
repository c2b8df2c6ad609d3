# The programs that ./dev bench measures jobfit against.
name: jobfit-peers
channels:
  - conda-forge
dependencies:
  - prmon=3.2.0
  - duckdb-cli=1.5.1
