#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "schedulers/gridengine/backend.hpp"

namespace jobfit::gridengine {
namespace {

// From `qconf -sconf` and `qconf -sc`.
Diagnosis diagnose_settings(std::string_view configuration, std::string_view complexes) {
  const std::string settings = to_lower(configuration);
  const bool uses_cgroups =
      settings.contains("use_cgroups=true") || settings.contains("m_mem_free_hard=true");
  Diagnosis result{.enforced = uses_cgroups ? EnforcedMetric::cgroup_charge
                                            : EnforcedMetric::address_space};
  result.facts = {
      {"Reports", "maxvmem: a sampled sum of address space, touched or not"},
      {"Kills", uses_cgroups
                    ? "through cgroups, and wherever h_vmem is set, on address space"
                    : "when the sum passes h_vmem, and each process is refused more than that"}};
  result.findings.push_back(
      {"site_limits_address_space",
       "h_vmem limits address space, which stops programs that fork, or reserve much and touch "
       "little.",
       "h_vmem is a limit on virtual size in every Grid Engine",
       "Reserve with mem_free or m_mem_free, and enforce with cgroups where your version can."});
  const auto is_consumable_memory = [](std::string_view line) {
    const auto fields = split_words(line);
    return fields.size() > 5 && fields[2] == "MEMORY" && fields[5] != "NO";
  };
  if (!complexes.empty() && std::ranges::none_of(split(complexes, '\n'), is_consumable_memory)) {
    result.findings.push_back(
        {"site_memory_not_reserved", "Memory requests reserve nothing, so nodes can be overfilled.",
         "no memory resource is consumable",
         "Make mem_free consumable with `qconf -mc`, and give each host its value."});
  }
  return result;
}

}  // namespace

Result<Diagnosis> diagnose_site(const Path& /*cgroup_root*/) {
  const auto complexes = capture_output({.arguments = {"qconf", "-sc"}, .timeout = Seconds(10)});
  if (!complexes) return propagate_error(complexes);
  const auto settings = capture_output({.arguments = {"qconf", "-sconf"}, .timeout = Seconds(10)});
  return diagnose_settings(settings.value_or(""), *complexes);
}

}  // namespace jobfit::gridengine
