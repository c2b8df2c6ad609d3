#include "server/dashboard.hpp"

#include <unistd.h>

#include "base/host.hpp"
#include "base/json.hpp"
#include "render/page.hpp"
#include "render/terminal.hpp"
#include "server/cluster_route.hpp"
#include "server/impact_route.hpp"
#include "server/job_routes.hpp"
#include "server/rollup_json.hpp"

namespace jobfit::server {
namespace {

Response make_json_response(std::string text) {
  return {Status::ok, std::move(text), "application/json"};
}

Response make_error_response(const Error& error, const Viewer& viewer) {
  if (error.code == std::errc::no_such_process) return {Status::not_found, error.message};
  if (error.code == std::errc::timed_out) return {Status::unavailable, error.message};
  print_message(error.message);
  // An engine's error message may quote the query or a row.
  const bool shows_details = viewer.role == Role::administrator;
  return {Status::internal_error,
          shows_details ? error.message : "the store cannot be read: see the server's log"};
}

// All administrators see the same data, so they share cached responses.
std::string make_cache_key(const Request& request, const Viewer& viewer) {
  std::string key = request.path;
  const auto append = [&](const std::string& text) { key += fmt(" {}:{}", text.size(), text); };
  append(viewer.role == Role::administrator ? "" : viewer.name);
  for (const auto& [name, value] : request.parameters) {
    if (name == "token") continue;
    append(name);
    append(value);
  }
  return key;
}

}  // namespace

Dashboard::Dashboard(Path store, const Config& config, AccessControl access)
    : store_(std::move(store)),
      config_(config),
      access_(std::move(access)),
      reader_(store_, config, versions_, [this] { warm_up_site_pages(); }) {
  reader_.refresh();
}

Response Dashboard::handle_request(const Request& request) {
  const auto viewer = access_.authenticate(request);
  if (!viewer) return viewer.error();
  if (request.method != "GET" && request.method != "HEAD")
    return {Status::method_not_allowed, "only GET and HEAD are allowed"};
  if (request.path == "/") return {Status::ok, render_page("null"), "text/html"};
  const std::string version = reader_.refresh();
  if (request.path == "/api/site") return make_json_response(serialize_site(*viewer, version));

  const auto query =
      DashboardQuery::parse(request.parameters, *viewer, access_.manager_config.organisation);
  if (!query) return {Status::bad_request, query.error().message};
  if (request.path == "/api/now") return make_json_response(serve_cluster_report(cluster_, *query));
  if (request.path == "/api/predictor") {
    auto backtest = backtests_.get_json(version, query->policy, query->is_limit_kept,
                                        query->jobs.scope.access_scopes);
    return backtest ? make_json_response(std::move(*backtest))
                    : make_error_response(backtest.error(), *viewer);
  }
  const StoreReader::Handler handler = find_handler(request.path, *query);
  if (!handler) return {Status::not_found, "there is no such page"};
  auto text = reader_.get_response(make_cache_key(request, *viewer), handler);
  return text ? make_json_response(std::move(*text)) : make_error_response(text.error(), *viewer);
}

// These routes scan the jobs of all users, and the first is on the page that administrators open.
void Dashboard::warm_up_site_pages() {
  const Viewer viewer{.role = Role::administrator};
  for (const char* path : {"/api/changes", "/api/impact"}) {
    for (const char* days : {"30", "7", "90", "365", "all"}) {
      const Request request{.path = path, .parameters = {{"days", days}}};
      if (const auto query = DashboardQuery::parse(request.parameters, viewer, nullptr))
        std::ignore =
            reader_.get_response(make_cache_key(request, viewer), find_handler(path, *query));
    }
  }
}

std::string Dashboard::serialize_site(const Viewer& viewer, std::string_view version) const {
  return serialize_json({{"title", config_.get<std::string>("serve.title")},
                         {"viewer", make_nullable_json(viewer.name)},
                         {"login", viewer.name.empty() ? get_user_name(getuid()) : viewer.name},
                         {"role", viewer.role},
                         {"version", version},
                         {"has_organisation", access_.manager_config.organisation != nullptr}},
                        -1);
}

StoreReader::Handler Dashboard::find_handler(std::string_view path, const DashboardQuery& query) {
  using Source = StoreReader::Source;
  const auto with_period = [&query](auto route) {
    return [&query, route](const Source& source) {
      return query.resolve_period(source.store_span)
          .and_then(std::bind_front(route, std::cref(source)));
    };
  };
  if (path == "/api/rollup") {
    return with_period([this](const Source& source, const DashboardQuery& resolved) {
      return query_rollup_json(source.engine, source.totals,
                               {resolved.jobs.scope, source.store_span, resolved.by,
                                access_.manager_config.organisation, resolved.unit},
                               config_);
    });
  }
  if (path == "/api/changes") {
    return with_period([this](const Source& source, const DashboardQuery& resolved) {
      return query_savings_json(source, resolved.jobs.scope, store_, config_);
    });
  }
  if (path == "/api/impact") return with_period(serve_impact);
  if (path == "/api/jobs") {
    return with_period([](const Source& source, const DashboardQuery& resolved) {
      return serve_job_list(source.engine, resolved);
    });
  }
  if (path == "/api/job_summary") {
    return with_period([](const Source& source, const DashboardQuery& resolved) {
      return serve_job_summary(source.engine, resolved);
    });
  }
  if (path == "/api/failures") {
    return with_period([this](const Source& source, const DashboardQuery& resolved) {
      return serve_failures(source.engine, resolved, store_, config_);
    });
  }
  if (path == "/api/actions") {
    return with_period([](const Source& source, const DashboardQuery& resolved) {
      return serve_guard_actions(source.engine, resolved);
    });
  }
  if (path == "/api/job") {
    return with_period([this](const Source& source, const DashboardQuery& resolved) {
      return serve_job_details(source.engine, resolved, store_, config_);
    });
  }
  return {};
}

}  // namespace jobfit::server
