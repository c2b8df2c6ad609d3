#pragma once

#include <optional>
#include <string_view>

#include "base/bytes.hpp"

namespace jobfit {

inline constexpr int kMigSlicesPerGpu = 7;

// The 3 of a MIG profile such as "3g.40gb" or "nvidia_a100_3g.40gb". Absent for any other `name`.
std::optional<int> parse_mig_slice_count(std::string_view name);

// The memory of a GPU type with the scheduler's `name`: the size in the name, or else that of the
// smallest variant of a well-known model.
std::optional<Bytes> infer_gpu_memory(std::string_view name);

}  // namespace jobfit
