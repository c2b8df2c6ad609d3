#pragma once

#include <set>
#include <string>

#include "store/layout.hpp"

namespace jobfit {

// The hashes of the spool's warnings that an earlier ingest reported, so that cron mails each once.
class ReportedWarnings {
 public:
  explicit ReportedWarnings(const StoreLayout& store);

  bool was_reported(const std::string& warning) const;

  // A warning that is not added again before `save` is reported again if it recurs.
  void add_warning(const std::string& warning);
  Result<> save() const;

 private:
  Path file_;
  std::set<std::uint64_t> previous_hashes_;
  std::set<std::uint64_t> current_hashes_;
};

}  // namespace jobfit
