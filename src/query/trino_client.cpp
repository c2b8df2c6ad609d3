#include "query/trino_client.hpp"

#include <unistd.h>

#include <thread>

#include "base/host.hpp"
#include "base/json.hpp"
#include "base/local_time.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxAttempts = 7;
constexpr int kMaxStartupAttempts = 11;  // Their backoff totals about 50 s.
constexpr Seconds kInitialBackoff = 50ms;
constexpr Seconds kMaxBackoff = 30s;

Result<std::optional<std::string>> read_secret(const Config& config, std::string_view key) {
  const auto file = config.get<std::string>(key);
  if (!file) return std::nullopt;
  return read_file(*file, kKiB * 64).transform([](const std::string& text) {
    return std::optional(std::string(trim(text)));
  });
}

// "https://host:443/x" and "https://HOST" both give "https://host".
std::string parse_origin(std::string_view url) {
  std::string origin = to_lower(url.substr(0, url.find('/', std::string_view("https://").size())));
  if (origin.ends_with(":443")) origin.resize(origin.rfind(':'));
  return origin;
}

SqlValue decode_value(const Json& json, std::string_view type) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (!json.is_string()) return std::string(trim(serialize_json(json, -1)));
  std::string text = json;
  if (type.starts_with("decimal") || type == "double" || type == "real") {  // Also "NaN".
    if (const auto number = parse_number<double>(text)) return *number;
  }
  if (type.starts_with("timestamp") && !type.ends_with("zone")) {
    if (const auto time = parse_time(text, {}))
      return Timestamp(time->local_time.time_since_epoch());
  }
  return text;
}

std::unexpected<Error> make_query_error(const Json& error) {
  const std::string name = error.value("errorName", "");
  Error result{"Trino: " + error.value("message", name)};
  if (name == "TABLE_NOT_FOUND" || name == "SCHEMA_NOT_FOUND") {
    result.code = std::make_error_code(std::errc::no_such_file_or_directory);
  } else if (name == "SERVER_STARTING_UP" || name == "NO_NODES_AVAILABLE") {
    result.code = std::make_error_code(std::errc::network_down);
  }
  return std::unexpected(result);
}

// A page may lack columns or rows, and later pages repeat the columns.
void emit_page(const Json& page, std::vector<std::string>& types, const SqlSink& sink) {
  if (types.empty() && page.contains("columns")) {
    std::vector<std::string> names;
    for (const Json& column : page["columns"]) {
      names.push_back(column.at("name"));
      types.push_back(column.at("type"));
    }
    if (sink.on_columns && !names.empty()) sink.on_columns(names);
  }
  if (!page.contains("data")) return;
  SqlRow row(types.size());
  for (const Json& cells : page["data"]) {
    for (size_t i = 0; i < types.size(); ++i) row[i] = decode_value(cells.at(i), types[i]);
    sink.on_row(row);
  }
}

}  // namespace

Result<TrinoClient> TrinoClient::create(const Config& config) {
  const auto password = read_secret(config, "trino.password_file");
  const auto token = read_secret(config, "trino.token_file");
  if (!password || !token) return password ? propagate_error(token) : propagate_error(password);

  TrinoClient client;
  client.url_ = config.get<std::string>("trino.url").value_or("");
  while (client.url_.ends_with('/')) client.url_.pop_back();
  client.schema_ = to_lower(config.get<std::string>("trino.schema").value_or("jobfit"));
  client.has_secret_ = *password || *token;
  const bool is_https = client.url_.starts_with("https://");
  if ((!is_https && !client.url_.starts_with("http://")) || client.url_.contains('@')) {
    return make_error("trino.url must be a URL such as https://trino:8443, without a user");
  }
  if (client.has_secret_ && !is_https)
    return make_error("trino.url must be https to carry a password or token");

  HttpSettings settings{
      .user = config.get<std::string>("trino.user").value_or(get_user_name(getuid())),
      .password = *password,
      .ca_file = config.get<std::string>("trino.ca_file")};
  settings.headers = {
      "X-Trino-User: " + settings.user,
      "X-Trino-Catalog: " + config.get<std::string>("trino.catalog").value_or("hive"),
      "X-Trino-Schema: " + client.schema_,
      "X-Trino-Source: jobfit",
      "X-Trino-Time-Zone: UTC",
      "Content-Type: text/plain; charset=utf-8"};
  if (*token) settings.headers.push_back("Authorization: Bearer " + **token);
  for (const std::string& header : settings.headers) {
    if (header.find_first_of("\r\n") != std::string::npos) {
      return make_error("a trino.* setting or the token contains a line break");
    }
  }
  return HttpClient::create(settings).transform([&](HttpClient http) {
    client.http_ = std::move(http);
    return std::move(client);
  });
}

// Retrying is safe: page fetches are idempotent, and a statement runs only after the first one.
Result<std::string> TrinoClient::fetch(const std::string& url,
                                       const std::optional<std::string>& body) const {
  Seconds backoff = kInitialBackoff;
  for (int attempt = 1;; ++attempt, backoff *= 2) {
    auto response = http_.send_request(url, body);
    if (response && response->status == 200 && !response->body.empty())
      return std::move(response->body);
    const bool is_transient =
        response ? std::ranges::contains(std::array{200, 429, 502, 503, 504}, response->status)
                 : response.error().code == std::errc::resource_unavailable_try_again;
    if (is_transient && attempt < kMaxAttempts) {
      std::this_thread::sleep_for(
          std::clamp(response ? response->retry_after : backoff, backoff, kMaxBackoff));
      continue;
    }
    if (!response)
      return make_error("cannot reach Trino at {}: {}", url_, response.error().message);
    return make_error(
        "Trino at {} responded with status {}: {:.200}{}", url_, response->status,
        trim(response->body),
        response->status == 401 ? " (see trino.password_file and trino.token_file)" : "");
  }
}

// A starting cluster accepts requests for some seconds before its nodes announce their catalogs.
Result<> TrinoClient::run(const std::string& sql, const SqlSink& sink,
                          const std::stop_token& stop) const {
  std::vector<std::string> types;
  bool has_rows = false;
  SqlSink tracking_sink = sink;
  tracking_sink.on_row = [&](SqlRow& row) {
    has_rows = true;
    if (sink.on_row) sink.on_row(row);
  };
  Seconds backoff = kInitialBackoff;
  for (int attempt = 1;; ++attempt, backoff *= 2) {
    auto result = try_run(sql, tracking_sink, stop, types);
    const bool is_starting = !result && result.error().code == std::errc::network_down;
    if (!is_starting || has_rows || attempt == kMaxStartupAttempts || stop.stop_requested())
      return result;
    std::this_thread::sleep_for(backoff);
  }
}

Result<> TrinoClient::try_run(const std::string& sql, const SqlSink& sink,
                              const std::stop_token& stop, std::vector<std::string>& types) const {
  try {
    for (auto text = fetch(url_ + "/v1/statement", sql);;) {
      if (!text) return propagate_error(text);
      const Json page = Json::parse(*text);
      if (page.contains("error") && !page["error"].is_null())
        return make_query_error(page["error"]);
      if (!page.contains("id")) return make_error("{} sent an invalid Trino response", url_);
      emit_page(page, types, sink);
      if (!page.contains("nextUri") || page["nextUri"].is_null()) return {};
      const std::string next_url = page["nextUri"];
      if (has_secret_ && parse_origin(next_url) != parse_origin(url_)) {
        return make_error(
            "refusing to send credentials to {}, the origin of Trino's nextUri: behind "
            "a proxy, set http-server.process-forwarded=true",
            parse_origin(next_url));
      }
      text = stop.stop_requested() ? make_error("the query was interrupted")
                                   : fetch(next_url, std::nullopt);
      if (!text) http_.send_delete(next_url);  // Cancels the query on the cluster.
    }
  } catch (const Json::exception& error) {
    return make_error("{} sent an invalid Trino response: {:.200}", url_, error.what());
  }
}

}  // namespace jobfit
