#include "services/ingest/reported_warnings.hpp"

#include "base/text.hpp"
#include "store/checksum.hpp"

namespace jobfit {

ReportedWarnings::ReportedWarnings(const StoreLayout& store)
    : file_(store.history() / "reported-warnings") {
  const std::string text = read_file(file_).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (const auto hash = parse_number<std::uint64_t>(line)) previous_hashes_.insert(*hash);
  }
}

bool ReportedWarnings::was_reported(const std::string& warning) const {
  return previous_hashes_.contains(compute_checksum(warning));
}

void ReportedWarnings::add_warning(const std::string& warning) {
  current_hashes_.insert(compute_checksum(warning));
}

Result<> ReportedWarnings::save() const {
  if (current_hashes_ == previous_hashes_) return {};
  std::string text;
  for (const std::uint64_t hash : current_hashes_) text += fmt("{}\n", hash);
  return replace_file(file_, text, 0600, Sync::no);
}

}  // namespace jobfit
