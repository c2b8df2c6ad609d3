#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jobfit {

using Cells = std::vector<std::string_view>;

// Replaces `cells` with the fields of `line`. This is the inner loop of the table parsers.
void split_cells(std::string_view line, char separator, Cells& cells);

// Like split_cells, but with CSV quoting. The cells point into `storage`.
void split_quoted_cells(std::string_view line, char separator, Cells& cells, std::string& storage);

// Merges the `count` cells after `first_index` into that cell. All must point into one line.
void merge_cells(Cells& cells, size_t first_index, size_t count);

}  // namespace jobfit
