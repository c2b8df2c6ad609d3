#include "schedulers/pbs/node_settings.hpp"

#include "base/host.hpp"
#include "base/text.hpp"

namespace jobfit::pbs {
namespace {

bool has_setting(std::string_view mom_config, std::string_view name,
                 std::initializer_list<std::string_view> values) {
  return std::ranges::any_of(split(mom_config, '\n'), [&](std::string_view line) {
    return consume_word(line) == name &&
           std::ranges::contains(values, to_lower(consume_word(line)));
  });
}

}  // namespace

bool NodeSettings::ignores_memory() const {
  return has_setting(mom_config.value_or(""), "$ignmem", {"true", "1", "yes"});
}

bool NodeSettings::enforces_memory() const {
  return has_setting(mom_config.value_or(""), "$enforce", {"mem"});
}

NodeSettings read_node_settings(Scheduler scheduler, const Path& cgroup_root) {
  const bool is_torque = scheduler == Scheduler::torque;
  const std::string_view job_cgroup_parents =
      is_torque ? "torque" : "pbs_jobs.service pbspro pbspro.service pbspro.slice";
  const bool has_job_cgroups = std::ranges::any_of(split_words(job_cgroup_parents), [&](auto name) {
    std::error_code ignored;
    return !cgroup_root.empty() && exists(cgroup_root / name, ignored);
  });
  const Path home = get_environment_variable("PBS_HOME")
                        .value_or(is_torque ? "/var/spool/torque" : "/var/spool/pbs");
  return {has_job_cgroups, read_file(home / "mom_priv/config")};
}

}  // namespace jobfit::pbs
