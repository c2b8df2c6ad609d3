def test_version_and_help_are_printed(jobfit):
    assert jobfit("--version").stdout.startswith("jobfit 0.")
    assert "jobfit [OPTIONS]" in jobfit("--help").stdout


def test_unknown_command_is_usage_error(jobfit):
    assert "nonsense" in jobfit("nonsense", expected_status=2).stderr
