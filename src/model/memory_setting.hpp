#pragma once

#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/enum_names.hpp"

namespace jobfit {

enum class SettingKind {
  heap,            // A JVM with -Xmx.
  default_heap,    // A JVM whose heap is a fraction of the memory limit.
  buffer,          // A program with an option such as `sort -S`.
  default_buffer,  // The same program without that option.
  mapped_file,     // Mapped file pages that a program kept using.
};
constexpr auto get_enum_names(SettingKind) {
  return std::array{"heap", "default_heap", "buffer", "default_buffer", "mapped_file"};
}

// What determines the memory of one measured program, other than its data.
struct MemorySetting {
  SettingKind kind{};
  std::string program;        // "java", "sort"
  std::optional<Bytes> size;  // For one process, over all its threads.
  double fraction = 0;        // For default_heap: the heap divided by the limit.
  int thread_count = 1;       // The number of buffers that `size` sums.
  Bytes peak;                 // Of the largest process with this setting.
};

}  // namespace jobfit
