#pragma once

// Job IDs that name one or several elements of an array.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace jobfit {

// The index list of `id`: "3" for 12_3, 12[3].server or 12.3, and "3-9:2,11" for 12_[3-9:2,11%4].
// Empty for a plain job and for a whole array, 12[].
std::string_view get_index_list(std::string_view id);

// The first index in the list of `id`.
std::optional<std::int64_t> get_first_index(std::string_view id);

bool contains_index(std::string_view index_list, std::int64_t index);
std::int64_t count_indexes(std::string_view index_list);

// The first `max_count` indexes, in the order of the list.
std::vector<std::int64_t> expand_indexes(std::string_view index_list, size_t max_count = 4'000'000);

// Replaces the elements of each array in `ids` with one ID: the job number, `prefix`, the index
// list and "]". Very long lists are split among several IDs.
std::vector<std::string> merge_element_ids(std::span<const std::string> ids,
                                           std::string_view prefix);

}  // namespace jobfit
