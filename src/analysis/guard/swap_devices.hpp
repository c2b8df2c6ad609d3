#pragma once

#include <string_view>

#include "base/bytes.hpp"

namespace jobfit {

// The part of `swap_free` that adds to the host's capacity, given the text of /proc/swaps. A zram
// device stores its pages in memory, which it allocates only as it fills.
Bytes compute_usable_swap(Bytes swap_free, std::string_view swaps);

}  // namespace jobfit
