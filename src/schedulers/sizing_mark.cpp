#include "schedulers/sizing_mark.hpp"

#include "base/text.hpp"

namespace jobfit {
namespace {

SizingMark parse_mark_value(std::string_view value) {
  const auto consume_field = [&] {
    const auto byte_count = parse_number<double>(consume_until(value, ':'));
    return byte_count > 0 ? std::optional(Bytes::from_double(*byte_count)) : std::nullopt;
  };
  return {consume_field(), consume_field(), consume_field(), consume_field()};
}

// The last assignment to kSizingVariable in `comment`, or an empty view at the end of `comment`.
std::string_view find_assignment(std::string_view comment) {
  const std::string prefix = fmt("{}=", kSizingVariable);
  comment.remove_prefix(std::min(comment.rfind(prefix), comment.size()));
  return comment.substr(0, comment.find_first_not_of("0123456789:", prefix.size()));
}

}  // namespace

std::string format_sizing_mark(const SizingMark& mark) {
  const auto format_field = [](std::optional<Bytes> size) {
    return size ? std::to_string(size->count()) : "";
  };
  return fmt("{}={}:{}:{}{}", kSizingVariable, format_field(mark.request),
             format_field(mark.original_request), format_field(mark.input_size),
             mark.kept_limit ? ":" + format_field(mark.kept_limit) : "");
}

std::optional<SizingMark> find_sizing_mark(std::string_view comment) {
  std::string_view assignment = find_assignment(comment);
  if (assignment.empty()) return std::nullopt;
  consume_until(assignment, '=');
  return parse_mark_value(assignment);
}

std::string append_sizing_mark(std::string_view comment, const SizingMark& mark) {
  const std::string_view old = find_assignment(comment);
  std::string text(comment);
  text.erase(old.begin() - comment.begin(), old.size());
  const std::string_view owner_text = trim(text);
  return fmt("{}{}{}", owner_text, owner_text.empty() ? "" : " ", format_sizing_mark(mark));
}

std::optional<SizingMark> read_sizing_mark(const Environment& environment,
                                           std::optional<Bytes> request) {
  const auto value = environment(kSizingVariable);
  if (!value) return std::nullopt;
  const SizingMark mark = parse_mark_value(*value);
  // The tolerance covers per-core sizes that were rounded up to a MiB.
  const bool matches_request =
      !request || !mark.request || std::abs(*request / *mark.request - 1) < 0.05;
  return matches_request ? std::optional(mark) : std::nullopt;
}

}  // namespace jobfit
