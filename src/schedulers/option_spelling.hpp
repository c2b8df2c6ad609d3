#pragma once

// Compares a name that a user typed with the names that a scheduler accepts.

#include <cstddef>
#include <string_view>

namespace jobfit {

// The case-insensitive edit distance, in which an adjacent transposition counts as one edit.
size_t compute_edit_distance(std::string_view a, std::string_view b);

// Whether the option `typed` is a typing error for `spelling`, and not a similar name with another
// meaning, as --cpus is to --gpus, --pmem to --mem and --include to --exclude.
bool is_option_misspelling(std::string_view typed, std::string_view spelling);

}  // namespace jobfit
