#include "schedulers/lsf/site.hpp"

#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "schedulers/syntax.hpp"

namespace jobfit::lsf {
namespace {

bool is_yes(const std::optional<std::string>& value) {
  return value && !value->empty() && to_lower_char(value->front()) == 'y';
}

// lsb.params and similar files are in a subdirectory named after the cluster. volclava has none.
std::string read_batch_file(const Path& directory, std::string_view name) {
  std::error_code ignored;
  for (const auto& cluster : std::filesystem::directory_iterator(directory, ignored)) {
    if (auto text = read_file(cluster.path() / "configdir" / name)) return *text;
  }
  return read_file(directory / name).value_or("");
}

// The row "mem PER_TASK" of the ReservationUsage section in lsb.resources.
std::optional<Scope> parse_reservation_scope(std::string_view resources) {
  const std::string text = to_lower(resources);
  bool in_section = false;
  for (std::string_view line : split(text, '\n')) {
    const auto fields = split_words(consume_until(line, '#'));
    if (fields.size() < 2) continue;
    if (fields[1] == "reservationusage") in_section = fields[0] == "begin";
    if (!in_section || fields[0] != "mem" || !fields[1].starts_with("per_")) continue;
    return fields[1] == "per_slot" ? Scope::task : parse_enum_name<Scope>(fields[1].substr(4));
  }
  return std::nullopt;
}

// volclava sets a variable in each job, installs a profile beside lsf.conf, and titles that file.
bool detect_volclava(const Environment& environment, const Path& directory, std::string_view conf) {
  std::error_code ignored;
  return environment("VOLCLAVA_VERSION") || conf.contains("# volclava main configuration file") ||
         std::filesystem::exists(directory / "volclava.sh", ignored);
}

void apply_lsf_conf(std::string_view conf, SiteRules& rules) {
  const auto get_value = [&](std::string_view key) { return find_setting(conf, key); };
  if (const auto unit = get_value("LSF_UNIT_FOR_LIMITS").and_then(parse_unit)) rules.unit = unit;
  // volclava's smallest unit is MB, which is also its default.
  if (rules.is_volclava) rules.unit = std::max(rules.unit.value_or(kMiB), kMiB);
  const auto version = parse_number<int>(get_leading_digits(get_value("LSF_VERSION").value_or("")));
  rules.accepts_units = !rules.is_volclava && version.value_or(10) >= 10;
  const auto job_limit = get_value("LSB_JOB_MEMLIMIT");
  rules.has_job_limit = is_yes(job_limit ? job_limit : get_value("LSB_MEMLIMIT_ENFORCE"));
  rules.has_cgroup_limit =
      !rules.is_volclava &&
      to_lower(get_value("LSB_RESOURCE_ENFORCE").value_or("")).contains("memory");
  rules.parses_scripts = is_yes(get_value("LSB_BSUB_PARSE_SCRIPT"));
  rules.share_directory = get_value("LSB_SHAREDIR").value_or("");
}

void apply_batch_files(const Path& directory, SiteRules& rules) {
  const std::string parameters = read_batch_file(directory, "lsb.params");
  rules.run_limit_ratio =
      find_setting(parameters, "JOB_RUNLIMIT_RATIO").and_then(parse_count).value_or(0);
  if (const auto scope = parse_reservation_scope(read_batch_file(directory, "lsb.resources"))) {
    rules.reserve_per = scope;
  } else if (is_yes(find_setting(parameters, "RESOURCE_RESERVE_PER_TASK")) ||
             is_yes(find_setting(parameters, "RESOURCE_RESERVE_PER_SLOT"))) {
    rules.reserve_per = Scope::task;
  } else if (!parameters.empty() && !rules.reserve_per) {
    rules.reserve_per = Scope::host;
  }
}

}  // namespace

std::optional<Scope> SiteRules::get_limit_scope(bool has_host_limit_option) const {
  if (!is_local || (has_job_limit && has_cgroup_limit)) return std::nullopt;
  if (has_job_limit) return Scope::job;
  return has_cgroup_limit && !has_host_limit_option ? Scope::task : Scope::host;
}

std::string SiteRules::format_size(Bytes size, std::optional<Bytes> default_unit) const {
  if (!default_unit) default_unit = unit;
  if (accepts_units || !default_unit) return format_option_size(size, "MB", "GB");
  const Bytes step = std::max(*default_unit, kMiB);
  return std::to_string(std::max(round_up(size, step), step).count() / default_unit->count());
}

bool is_volclava() { return read_site_rules(get_environment_variable, Config()).is_volclava; }

std::optional<std::string_view> find_term(std::string_view requirement, std::string_view section,
                                          std::string_view name) {
  for (size_t offset = 0; (offset = requirement.find(section)) != std::string_view::npos;) {
    requirement.remove_prefix(offset);
    consume_until(requirement, '[');
    for (std::string_view terms = consume_until(requirement, ']'); !terms.empty();) {
      std::string_view term = terms.substr(0, terms.find_first_of(":,|"));
      terms.remove_prefix(std::min(term.size() + 1, terms.size()));
      if (trim(consume_until(term, '=')) == name) return trim(term);
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_setting(std::string_view text, std::string_view key) {
  std::optional<std::string> value;
  for (std::string_view line : split(text, '\n')) {
    line = consume_until(line, '#');
    if (!equal_ignoring_case(trim(consume_until(line, '=')), key)) continue;
    value = trim(line);
    std::erase(*value, '"');
  }
  return value;
}

SiteRules read_site_rules(const Environment& environment, const Config& config) {
  SiteRules rules{.unit = config.get<std::string>("lsf.unit").and_then(parse_unit),
                  .reserve_per = config.get_enum<Scope>("lsf.reserve_per")};
  const auto directory = environment("LSF_ENVDIR");
  if (!directory) return rules;
  const auto file = read_file(Path(*directory) / "lsf.conf");
  const std::string conf = file.value_or("");
  rules.is_local = file.has_value();
  rules.is_volclava = detect_volclava(environment, *directory, conf);
  apply_lsf_conf(conf, rules);
  apply_batch_files(find_setting(conf, "LSB_CONFDIR").value_or(*directory + "/lsbatch"), rules);
  return rules;
}

std::string add_reservation(std::string requirement, std::string_view reservation,
                            const SiteRules& rules) {
  constexpr std::string_view kSection = "rusage[";
  const size_t offset = requirement.find(kSection);
  if (offset == std::string::npos) return std::string(trim(fmt("{} {}", requirement, reservation)));
  return requirement.insert(
      offset + kSection.size(),
      fmt("{}{}", get_text_between(reservation, kSection, "]"), rules.is_volclava ? ':' : ','));
}

std::optional<Bytes> compute_scope_total(Bytes size, Scope scope, std::optional<int> cores,
                                         std::optional<int> hosts) {
  const auto multiplier = scope == Scope::job ? 1 : (scope == Scope::task ? cores : hosts);
  return multiplier.transform([&](int count) { return size * count; });
}

std::optional<Bytes> Reservation::compute_total(std::optional<int> cores,
                                                std::optional<int> hosts) const {
  if (!scope && cores.value_or(1) > hosts.value_or(1)) return std::nullopt;
  return compute_scope_total(size, scope.value_or(Scope::host), cores, hosts);
}

std::optional<Reservation> parse_reservation(std::string_view requirement, const SiteRules& rules) {
  auto term = find_term(requirement, "rusage", "mem");
  if (!term) return std::nullopt;
  std::string_view amounts = consume_until(*term, '/');
  if (amounts.starts_with('(')) amounts = amounts.substr(1, amounts.find(')') - 1);
  std::optional<Bytes> max_size;
  for (const auto amount : amounts.contains(' ') ? split_words(amounts) : std::vector{amounts}) {
    const auto size = parse_bytes(amount, rules.get_reservation_unit());
    if (!size) return std::nullopt;
    max_size = std::max(max_size, std::optional(*size));
  }
  if (!max_size) return std::nullopt;
  const auto scope = parse_enum_name<Scope>(trim(*term));
  return Reservation{.size = *max_size,
                     .scope = scope ? scope : rules.reserve_per,
                     .is_unit_assumed = !rules.is_unit_known() && is_digit(trim(amounts).back())};
}

}  // namespace jobfit::lsf
