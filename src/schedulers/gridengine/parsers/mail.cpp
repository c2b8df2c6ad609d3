// The mail from `qsub -m e` or `-m a`: a title, then one line per value.

#include <ranges>

#include "base/string_scanning.hpp"
#include "schedulers/gridengine/parsers/parsers.hpp"
#include "schedulers/gridengine/parsers/usage.hpp"

namespace jobfit::gridengine {
namespace {

constexpr auto kSignatures = std::to_array<std::string_view>({" Max vmem  "});
constexpr auto kLabels = std::to_array<std::pair<std::string_view, Field>>({
    {"User", Field::owner},
    {"Queue", Field::queue},
    {"Host", Field::host},
    {"Start Time", Field::start},
    {"End Time", Field::end},
    {"Wallclock Time", Field::wall_time},
    {"CPU", Field::cpu_time},
    {"Max vmem", Field::max_vmem},
    {"Max rss", Field::max_rss},
    {"Exit Status", Field::exit_status},
});

// "Job 12 (name) Complete", "Job-array task 12.3 (name) Aborted".
bool matches_format(const Lookahead& lookahead) {
  const std::string_view line = trim(lookahead.line);
  return line.starts_with("Job") && (line.ends_with(") Complete") || line.ends_with(") Aborted")) &&
         lookahead.next_line().contains(" = ") && lookahead.contains_nearby(kSignatures[0]);
}

// Converts a line such as "failed execd enforced h_vmem limit because:" to qacct's format.
std::string parse_failure(std::string_view line) {
  constexpr auto kCodes =
      std::to_array<std::pair<std::string_view, int>>({{"qmaster enforced", 37},
                                                       {"execd enforced h_rt", 44},
                                                       {"execd enforced h_cpu", 45},
                                                       {"execd enforced h_vmem", 46},
                                                       {"execd enforced h_rss", 47},
                                                       {"assumedly after job", 100}});
  if (!consume_prefix(line, "failed ")) return {};
  for (const auto& [prefix, code] : kCodes) {
    if (line.starts_with(prefix)) return fmt("{} : {}", code, get_text_before(line, " because"));
  }
  return {};
}

void parse_mail(ParseContext& context) {
  InputBuffer& input = context.input();
  const std::string title(trim(input.read_line().value_or("")));
  const Origin origin = context.origin();
  UsageFields usage;
  std::string_view id = get_text_before(title, " (");
  id.remove_prefix(id.rfind(' ') + 1);
  usage[Field::number] = consume_until(id, '.');
  usage[Field::task] = id;
  const std::string_view name_text = get_text_after(title, " (");
  usage[Field::name] = name_text.substr(0, name_text.rfind(')'));

  std::array<std::string, kLabels.size()> values;
  while (input.peek_line().value_or("").contains(" = ")) {
    std::string_view line = *input.read_line();
    const std::string_view label = trim(consume_until(line, '='));
    for (const auto& [entry, value] : std::views::zip(kLabels, values)) {
      if (entry.first == label) usage[entry.second] = value = get_text_before(trim(line), "@");
    }
  }
  const std::string failure = parse_failure(trim(input.peek_line().value_or("")));
  usage[Field::failed] = failure;
  UsageAggregator(context).add(usage, origin);
}

}  // namespace

const Parser kMail{"Grid Engine mail", matches_format, parse_mail, kSignatures};

}  // namespace jobfit::gridengine
