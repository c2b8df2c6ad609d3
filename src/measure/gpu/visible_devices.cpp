#include "measure/gpu/visible_devices.hpp"

#include "base/text.hpp"

namespace jobfit {

// CUDA ignores the entries from the first invalid one on, such as -1 or Slurm's NoDevFiles.
VisibleDevices::VisibleDevices(std::string_view variable) : entries_(std::in_place) {
  while (!variable.empty()) {
    const std::string_view entry = trim(consume_until(variable, ','));
    if (!parse_number<unsigned>(entry) && !entry.starts_with("GPU-") && !entry.starts_with("MIG-"))
      break;
    if (!std::ranges::contains(*entries_, entry)) entries_->emplace_back(entry);
  }
}

std::optional<int> VisibleDevices::get_count() const {
  return entries_.transform([](const auto& entries) { return static_cast<int>(entries.size()); });
}

bool VisibleDevices::contains(int position, std::string_view uuid) const {
  return !entries_ || std::ranges::any_of(*entries_, [&](const std::string& entry) {
    return parse_number<int>(entry) == position || uuid.starts_with(entry);
  });
}

}  // namespace jobfit
