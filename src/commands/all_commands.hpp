#pragma once

#include <vector>

#include "commands/command.hpp"

namespace jobfit {

Command make_estimate_command();
Command make_jobs_command();
Command make_why_command();
Command make_doctor_command();
Command make_manual_command();
Command make_watch_command();
Command make_top_command();
Command make_serve_command();
Command make_digest_command();
Command make_ingest_command();
Command make_report_command();
Command make_sql_command();
Command make_store_command();
Command make_nodes_command();
Command make_suggest_command();
Command make_submit_command();
Command make_resize_command();
Command make_backtest_command();

// All commands, in the order of --help.
std::vector<Command> make_all_commands();

}  // namespace jobfit
