#include "schedulers/lsf/listing_values.hpp"

#include "base/local_time.hpp"
#include "base/string_scanning.hpp"

namespace jobfit::lsf {

std::vector<std::string_view> split_limit_values(std::string_view row) {
  std::vector<std::string_view> values;
  std::string_view previous;
  for (const std::string_view word : split_words(row)) {
    if (starts_with_digit(word) && previous != "of") {
      values.push_back(word);
    } else if (!values.empty() && previous == values.back() && word != "of") {
      values.back() = {previous.begin(), word.end()};
    }
    previous = word;
  }
  return values;
}

std::string_view find_limit(std::string_view listing, std::string_view heading) {
  while (!listing.empty()) {
    const auto headings = split_words(consume_until(listing, '\n'));
    const auto match = std::ranges::find(headings, heading);
    if (match == headings.end() || !headings.front().ends_with("LIMIT")) continue;
    const auto values = split_limit_values(get_text_before(listing, "\n"));
    return values.size() == headings.size() ? values[match - headings.begin()] : "";
  }
  return {};
}

std::optional<Seconds> find_elapsed_time(std::string_view listing) {
  const Timestamp reference_time = floor<std::chrono::seconds>(now());
  std::optional<ParsedTime> start;
  std::optional<Seconds> elapsed;
  for (const std::string_view line : split(listing, '\n')) {
    const auto time = parse_time(get_text_before(line, ": "), reference_time);
    if (!time) continue;
    if (contains_ignoring_case(line, " started ")) start = time;
    if (start && time->local_time >= start->local_time)
      elapsed = time->local_time - start->local_time;
  }
  return elapsed;
}

}  // namespace jobfit::lsf
