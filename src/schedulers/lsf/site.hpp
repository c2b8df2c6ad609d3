#pragma once

#include <optional>
#include <string>

#include "base/config.hpp"
#include "base/host.hpp"

namespace jobfit::lsf {

// The unit of allocation to which rusage[mem=] or -M applies.
enum class Scope { host, task, job };
constexpr auto get_enum_names(Scope) { return std::array{"host", "task", "job"}; }

// The MemoryRequest::form of a script whose sizes are in MB, and cannot have a unit.
inline constexpr std::string_view kUnitlessForm = "unitless";

// The site settings that determine the meaning of a request. LSF's records omit them.
struct SiteRules {
  std::optional<Bytes> unit;  // LSF_UNIT_FOR_LIMITS; without it rusage is in MB and -M in KB.
  std::optional<Scope> reserve_per;  // Absent if unknown. LSF's default is `host`.
  bool is_local = false;             // lsf.conf was read, so an unset rule has its default value.
  bool is_volclava = false;
  bool accepts_units = true;      // A size may have a suffix, as in LSF 10.
  bool has_job_limit = false;     // LSF compares -M with the sum of all the job's processes.
  bool has_cgroup_limit = false;  // A cgroup on each host enforces -M.
  bool parses_scripts = false;    // bsub reads the directives of a script operand.
  int run_limit_ratio = 0;        // JOB_RUNLIMIT_RATIO: the maximum of -W / -We, unless it is 0.
  Path share_directory;           // LSB_SHAREDIR

  bool is_unit_known() const { return unit || is_local; }
  Bytes get_reservation_unit() const { return unit.value_or(kMiB); }
  Bytes get_limit_unit() const { return unit.value_or(kKiB); }
  // The scope of -M for a job with or without -hl. Absent if the settings do not determine it.
  std::optional<Scope> get_limit_scope(bool has_host_limit_option) const;
  // `size` as bsub accepts it in an option whose unitless values are in `default_unit`.
  std::string format_size(Bytes size, std::optional<Bytes> default_unit) const;
};

// The unquoted value of `key` in `text`, the contents of lsf.conf or lsb.params.
std::optional<std::string> find_setting(std::string_view text, std::string_view key);

// Reads LSF's files under $LSF_ENVDIR, and falls back to `config`.
SiteRules read_site_rules(const Environment& environment, const Config& config);

// Whether the local cluster runs volclava.
bool is_volclava();

// The value of `name` in the first `section`[...] of `requirement` that contains it.
std::optional<std::string_view> find_term(std::string_view requirement, std::string_view section,
                                          std::string_view name);

// Merges `reservation`, an rusage[] section, into `requirement`, which may have only one.
std::string add_reservation(std::string requirement, std::string_view reservation,
                            const SiteRules& rules);

// The job's total for a `size` per `scope`. Absent if it depends on a count that is unknown.
std::optional<Bytes> compute_scope_total(Bytes size, Scope scope, std::optional<int> cores,
                                         std::optional<int> hosts);

struct Reservation {
  Bytes size;
  std::optional<Scope> scope;
  bool is_unit_assumed = false;  // `size` is a unitless value, read as MB.

  // Absent if it depends on a count or a scope that is unknown.
  std::optional<Bytes> compute_total(std::optional<int> cores, std::optional<int> hosts) const;
};

// The memory in the first rusage[] section of `requirement`; the largest phase if it has several.
std::optional<Reservation> parse_reservation(std::string_view requirement, const SiteRules& rules);

}  // namespace jobfit::lsf
