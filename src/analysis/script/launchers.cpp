#include "analysis/script/launchers.hpp"

#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

// Each member lists long option names, without dashes.
struct LauncherOptions {
  std::string_view flags;   // Without a value, or with one only after "=".
  std::string_view valued;  // With one value.
  std::string_view pairs;   // With two values.
  // Prefixes of options that copy, debug or contain the program, or that read it from a file.
  std::string_view unsupported;
};

// From Slurm's src/common/slurm_opt.c. Plug-ins add the container options.
constexpr LauncherOptions kSrun{
    .flags =
        "compress consolidate-segments contiguous disable-status exact exclusive external-launcher "
        "immediate kill-on-bad-exit label nice no-kill oom-kill-step overcommit overlap "
        "oversubscribe preserve-env propagate quiet quit-on-interrupt resv-ports spread-job "
        "spread-segments unbuffered use-min-nodes verbose wait-for-children whole x11",
    .valued =
        "accel-bind account acctg-freq chdir comment constraint core-spec cores-per-socket "
        "cpu-bind cpu_bind cpu-freq cpus-per-gpu cpus-per-task dependency distribution epilog "
        "error exclude export extra-node-info gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket "
        "gpus-per-task gres gres-flags het-group hint input job-name jobid licenses mail-type "
        "mail-user mem mem-bind mem-per-cpu mem-per-gpu mincpus mpi msg-timeout network nodefile "
        "nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket "
        "open-mode output partition profile prolog qos relative reservation signal "
        "sockets-per-node switches task-epilog task-prolog tasks-per-node threads "
        "threads-per-core time time-min tmp tres-bind tres-per-task wait wckey",
    .unsupported = "bcast container environment image multi pty runtime singularity uenv"};
constexpr std::string_view kSrunFlagLetters = "EOQXlsuv";
constexpr std::string_view kSrunAttachedValueLetters = "IKk";
constexpr std::string_view kSrunValueLetters = "ABCDFGJLNSTWcdeimnopqrtwx";

// Open MPI, and the Hydra of MPICH and Intel MPI. Both accept one dash or two.
constexpr LauncherOptions kMpirun{
    .flags =
        "allow-run-as-root bind-to-core bycore bynode byslot display-allocation display-map "
        "envall envnone genvall genvnone l nooversubscribe oversubscribe pernode prepend-rank "
        "print-all-exitcodes print-rank-map q quiet report-bindings tag-output timestamp-output "
        "use-hwthread-cpus v verbose",
    .valued =
        "H N bind-to bootstrap c cpu-set cpus-per-proc cpus-per-rank display envlist f genvlist "
        "host hostfile hosts iface launcher launcher-exec machinefile map-by membind n np npernode "
        "npersocket output-filename perhost ppn prefix rank-by rankfile rf rmk stdin timeout wd "
        "wdir x",
    .pairs = "env genv gmca mca pmixmca prtemca",
    .unsupported = "app configfile debug gdb gtool path preload"};

// The number of arguments that the option `name` occupies. It may end with "=VALUE".
std::optional<size_t> count_option_arguments(std::string_view name,
                                             const LauncherOptions& options) {
  const auto is_prefix = [&](std::string_view prefix) { return name.starts_with(prefix); };
  if (std::ranges::any_of(split_words(options.unsupported), is_prefix)) return std::nullopt;
  if (name.contains('=') || contains_word(name, options.flags)) return 1;
  if (contains_word(name, options.valued)) return 2;
  return contains_word(name, options.pairs) ? std::optional<size_t>(3) : std::nullopt;
}

// `letters` is a cluster of srun's short options, such as "lN2".
std::optional<size_t> count_cluster_arguments(std::string_view letters) {
  const size_t index = letters.find_first_not_of(kSrunFlagLetters);
  if (index == std::string_view::npos || kSrunAttachedValueLetters.contains(letters[index]))
    return 1;
  if (!kSrunValueLetters.contains(letters[index])) return std::nullopt;
  return index + 1 < letters.size() ? 1 : 2;
}

}  // namespace

std::optional<size_t> find_task_index(std::span<const std::string> arguments) {
  if (arguments.empty() || std::ranges::contains(arguments, std::string_view(":")))
    return std::nullopt;
  const std::string_view launcher = get_base_name(arguments.front());
  const bool is_srun = launcher == "srun";
  if (!is_srun && !contains_word(launcher, "mpirun mpiexec mpiexec.hydra")) return std::nullopt;
  for (size_t index = 1; index < arguments.size();) {
    std::string_view option = arguments[index];
    if (option == "--")
      return index + 1 < arguments.size() ? std::optional(index + 1) : std::nullopt;
    if (!consume_prefix(option, "-")) return index;
    const bool is_long = consume_prefix(option, "-");
    const auto count = is_srun && !is_long
                           ? count_cluster_arguments(option)
                           : count_option_arguments(option, is_srun ? kSrun : kMpirun);
    if (!count) break;
    index += *count;
  }
  return std::nullopt;
}

}  // namespace jobfit
