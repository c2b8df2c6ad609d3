#pragma once

#include "server/request_parameters.hpp"

namespace jobfit::server {

Result<std::string> serve_job_list(Engine& engine, const DashboardQuery& query);
Result<std::string> serve_job_summary(Engine& engine, const DashboardQuery& query);
Result<std::string> serve_guard_actions(Engine& engine, const DashboardQuery& query);

Result<std::string> serve_failures(Engine& engine, const DashboardQuery& query, const Path& store,
                                   const Config& config);

// A job that the viewer may not see fails like a missing job, with `no_such_process`.
Result<std::string> serve_job_details(Engine& engine, const DashboardQuery& query,
                                      const Path& store, const Config& config);

}  // namespace jobfit::server
