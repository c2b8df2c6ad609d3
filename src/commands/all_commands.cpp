#include "commands/all_commands.hpp"

#include "commands/core_commands.hpp"

namespace jobfit {

std::vector<Command> make_all_commands() {
  std::vector<Command> commands = make_core_commands();
  commands.append_range(std::array{
      make_watch_command(), make_top_command(), make_jobs_command(), make_why_command(),
      make_doctor_command(), make_ingest_command(), make_report_command(), make_sql_command(),
      make_store_command(), make_estimate_command(), make_nodes_command(), make_suggest_command(),
      make_submit_command(), make_resize_command(), make_backtest_command(), make_serve_command(),
      make_digest_command(), make_manual_command()});
  return commands;
}

}  // namespace jobfit
