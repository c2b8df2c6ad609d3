#include "schedulers/resubmit.hpp"

#include <ranges>

#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "model/job_id.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {

// A site's wrapper or filter may print other lines first.
std::string parse_submitted_id(std::string_view output) {
  std::vector<std::string_view> all_prefixes;
  for (const SchedulerBackend* backend : get_backends()) {
    if (const auto prefixes = backend->syntax.output_id_prefixes; !prefixes.empty())
      all_prefixes.append_range(split(prefixes, '|'));
  }
  all_prefixes.emplace_back();  // A line that is only the ID.
  for (const std::string_view prefix : all_prefixes) {
    for (std::string_view line : split(output, '\n') | std::views::reverse) {
      line = trim(line);
      if (!line.starts_with(prefix) || (prefix.empty() && line.contains(' '))) continue;
      line.remove_prefix(prefix.size());
      // Grid Engine follows an array's number with its range: 55.1-9:1.
      const std::string_view id =
          line.substr(0, line.find_first_of(line.contains(':') ? " >;." : " >;"));
      if (is_job_id(id)) return std::string(id);
    }
  }
  return {};
}

std::string parse_submitted_cluster(Scheduler scheduler, std::string_view output) {
  const std::string id = parse_submitted_id(output);
  for (const auto separator : split(get_syntax(scheduler).output_cluster_prefixes, '|')) {
    const std::string_view cluster =
        get_first_word(get_text_after(output, fmt("{}{}", id, separator)));
    if (!id.empty() && !separator.empty() && !cluster.empty()) return std::string(cluster);
  }
  return {};
}

std::optional<std::int64_t> parse_array_index(std::string_view id) {
  id = strip_server_suffix(id);
  const size_t separator_offset = id.find_first_of("_[.");
  if (separator_offset == std::string_view::npos) return std::nullopt;
  id.remove_prefix(separator_offset + 1);
  return parse_number<std::int64_t>(consume_until(id, ']'));
}

OptionChange make_element_change(const Submission& array, std::int64_t index) {
  OptionChange change = get_syntax(array.scheduler).select_element(array, index);
  change.option = array.find_option(change.key) - array.options.data();
  return change;
}

}  // namespace jobfit
