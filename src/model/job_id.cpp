#include "model/job_id.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace jobfit {

bool is_job_id(std::string_view text) {
  const size_t digit_count = std::ranges::find_if_not(text, is_digit) - text.begin();
  if (digit_count == 0 || digit_count == text.size()) return digit_count > 0;
  if (text[digit_count] == '-') return to_bracket_notation(text) != text;
  const auto is_allowed = [](char c) {
    return is_digit(c) || (to_lower_char(c) >= 'a' && to_lower_char(c) <= 'z') ||
           std::string_view("[]._+-@").contains(c);
  };
  constexpr auto kFileExtensions =
      std::to_array<std::string_view>({".out", ".err", ".log", ".txt"});
  return std::string_view("[._+").contains(text[digit_count]) &&
         std::ranges::all_of(text, is_allowed) &&
         std::ranges::none_of(kFileExtensions,
                              [&](auto extension) { return text.ends_with(extension); });
}

std::string_view strip_server_suffix(std::string_view id) {
  const size_t dot = id.find('.');
  if (dot == std::string_view::npos || std::ranges::all_of(id.substr(dot + 1), is_digit)) return id;
  return id.substr(0, dot);
}

std::string to_bracket_notation(std::string_view id) {
  const size_t separator_index = id.find_first_of(".-");
  const auto is_number = [](std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, is_digit);
  };
  if (separator_index == std::string_view::npos || !is_number(id.substr(0, separator_index)) ||
      !is_number(id.substr(separator_index + 1))) {
    return std::string(id);
  }
  return fmt("{}[{}]", id.substr(0, separator_index), id.substr(separator_index + 1));
}

bool matches_job_id(std::string_view requested_id, std::string_view id) {
  if (id.contains('[') && !requested_id.contains('[') &&
      strip_server_suffix(id) == to_bracket_notation(requested_id)) {
    return true;
  }
  requested_id = strip_server_suffix(requested_id);
  if (requested_id.ends_with("[]")) requested_id.remove_suffix(2);
  return !requested_id.empty() && id.starts_with(requested_id) &&
         (id.size() == requested_id.size() || !is_digit(id[requested_id.size()]));
}

std::string_view parse_job_id_from_path(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  std::string_view id;
  if (name.starts_with("slurm-")) {
    name.remove_prefix(std::string_view("slurm-").size());
    id = consume_until(name, '.');
  } else if (const size_t letter_index = name.find_last_not_of("0123456789.-");
             letter_index != std::string_view::npos && letter_index > 0 &&
             name[letter_index - 1] == '.' &&
             (name[letter_index] == 'o' || name[letter_index] == 'e')) {
    id = name.substr(letter_index + 1);
  }
  return is_job_id(id) ? id : std::string_view();
}

}  // namespace jobfit
