#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobfit {

// The GPUs that CUDA_VISIBLE_DEVICES selects, by index or by a prefix of a UUID.
class VisibleDevices {
 public:
  VisibleDevices() = default;  // All of them, as if the variable were unset.
  explicit VisibleDevices(std::string_view variable);

  std::optional<int> get_count() const;
  // `position` counts only the devices that the process may access.
  bool contains(int position, std::string_view uuid) const;

 private:
  std::optional<std::vector<std::string>> entries_;
};

}  // namespace jobfit
