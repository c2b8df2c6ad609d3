#include "schedulers/syntax.hpp"

#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr int kMaxCount = 10'000'000;

}  // namespace

std::string format_option_size(Bytes size, std::string_view mib_suffix,
                               std::string_view gib_suffix) {
  const std::int64_t mebibytes = std::max(round_up(size, kMiB), kMiB).count() / kMiB.count();
  return mebibytes % 1024 == 0 ? fmt("{}{}", mebibytes / 1024, gib_suffix)
                               : fmt("{}{}", mebibytes, mib_suffix);
}

void OptionInterpreter::reject_value(const SubmitOption& option, std::string_view expected,
                                     std::optional<std::string_view> part) {
  submission.errors.push_back({ParseError::Kind::invalid_value, option.line,
                               std::string(part.value_or(option.value)), std::string(expected),
                               &option - submission.options.data()});
}

std::optional<int> OptionInterpreter::get_count(std::string_view key) {
  return parse_option(key, parse_count, "a whole number, 1 or more");
}

void OptionInterpreter::add_memory(const SubmitOption& option, std::string_view text,
                                   MemoryTerm term, Bytes default_unit) {
  const SubmitSyntax& syntax = get_syntax(submission.scheduler);
  const auto size = syntax.parse_size(text, default_unit);
  if (!size) {
    reject_value(option, fmt("a size such as 1500{} or 4{}", syntax.mib_suffix, syntax.gib_suffix),
                 text);
    return;
  }
  term.option = &option - submission.options.data();
  term.offset = text.data() - option.value.data();
  term.text = text;
  term.size = *size;
  if (is_digit(text.back())) term.default_unit = default_unit;
  term.is_unit_assumed = term.is_unit_assumed && term.default_unit;
  submission.memory.push_back(std::move(term));
}

std::optional<int> parse_count(std::string_view text) {
  const auto count = parse_number<int>(text);
  return count > 0 && count <= kMaxCount ? count : std::nullopt;
}

int multiply_counts(int a, int b) {
  return static_cast<int>(std::min<std::int64_t>(std::int64_t{a} * b, kMaxCount));
}

std::optional<JobArray> parse_array(std::string_view text) {
  JobArray array{.indexes = std::string(consume_until(text, '%'))};
  std::erase_if(array.indexes, [](char c) { return c == '[' || c == ']'; });  // Slurm allows them.
  for (std::string_view range : split(array.indexes, ',')) {
    std::string_view bounds = consume_until(range, ':');
    const auto step = range.empty() ? 1 : parse_count(range);
    const auto first = parse_number<std::uint32_t>(consume_until(bounds, '-'));
    const auto last = bounds.empty() ? first : parse_number<std::uint32_t>(bounds);
    if (!step || !first || last < first) return std::nullopt;
    array.count += std::int64_t{*last - *first} / *step + 1;
  }
  return array.count > 0 ? std::optional(array) : std::nullopt;
}

std::vector<OptionChange> make_default_memory_changes(const Submission& submission,
                                                      const MemoryRequest& memory_request,
                                                      const Config& config) {
  if (!submission.memory.empty()) return {};
  const auto options =
      get_syntax(submission.scheduler).format_memory_options(memory_request, config);
  std::string_view option = options.back();
  const std::string_view key = consume_until(option, '=');
  return {{std::nullopt, std::string(key), std::string(option)}};
}

}  // namespace jobfit
