"""DuckDB and Trino give the same digests and the same impact report."""

from support.advised_history import generate_runs, install_advised_history
from support.program import Jobfit

COMMANDS = [
    ["report", "--impact", "--json", "--since", "2026-02-01"],
    ["sql", "--csv", "SELECT * FROM advice ORDER BY source, advice_time, job_id, name, recipient"],
    ["digest", "--since", "2026-01-01"],
]


def test_advice_matches_duckdb(tmp_path, trino):
    jobfit = Jobfit(tmp_path)
    install_advised_history(jobfit, generate_runs(seed=2))
    expected_outputs = [jobfit(*command).stdout for command in COMMANDS]
    assert all("bob" in output for output in expected_outputs)
    settings = trino | {"schema": "impact"}
    jobfit.write_config("".join(f'trino.{key} = "{value}"\n' for key, value in settings.items()))
    assert [jobfit(*command, timeout=400).stdout for command in COMMANDS] == expected_outputs
