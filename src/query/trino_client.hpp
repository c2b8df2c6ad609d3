#pragma once

#include <stop_token>

#include "net/http_client.hpp"
#include "query/engine.hpp"

namespace jobfit {

// Implements Trino's client protocol, configured by the `trino.*` settings.
class TrinoClient {
 public:
  static Result<TrinoClient> create(const Config& config);

  const std::string& schema() const { return schema_; }

  // Runs any statement. A missing table or schema fails with `no_such_file_or_directory`.
  Result<> run(const std::string& sql, const SqlSink& sink = {},
               const std::stop_token& stop = {}) const;

 private:
  Result<> try_run(const std::string& sql, const SqlSink& sink, const std::stop_token& stop,
                   std::vector<std::string>& types) const;
  Result<std::string> fetch(const std::string& url, const std::optional<std::string>& body) const;

  HttpClient http_;
  std::string url_;
  std::string schema_;
  bool has_secret_ = false;
};

}  // namespace jobfit
