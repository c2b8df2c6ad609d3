#include "analysis/guard/swap_devices.hpp"

#include "base/text.hpp"

namespace jobfit {

Bytes compute_usable_swap(Bytes swap_free, std::string_view swaps) {
  bool has_zram = false;
  Bytes disk_free;
  for (const std::string_view line : split(swaps, '\n')) {
    const auto fields = split_words(line);  // Filename, type, size, used and priority.
    if (fields.size() < 4) continue;
    const auto parse_size = [](std::string_view kib) {
      return kKiB * parse_number<std::int64_t>(kib).value_or(0);
    };
    const bool is_zram = fields[1] == "partition" && fields[0].contains("/zram");
    has_zram |= is_zram;
    if (!is_zram) disk_free += parse_size(fields[2]) - parse_size(fields[3]);
  }
  return has_zram ? std::min(swap_free, disk_free) : swap_free;
}

}  // namespace jobfit
