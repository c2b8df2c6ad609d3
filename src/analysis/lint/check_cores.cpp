// Rules that compare the requested cores and hosts with those that the commands can use.

#include <ranges>

#include "analysis/lint/lint_context.hpp"

namespace jobfit {
namespace {

bool contains_any_term(std::string_view code, std::string_view terms) {
  return std::ranges::any_of(split_words(terms),
                             [&](std::string_view term) { return code.contains(term); });
}

// Whether a command may start processes on other hosts without a recognized launcher.
bool may_launch_remotely(const LintContext& context) {
  const std::string code = to_lower(context.shell.code);
  if (context.parallelism == Parallelism::unknown) return true;
  const bool mentions_mpi =
      std::ranges::any_of(std::views::split(code, std::string_view("compil")),
                          [](const auto& part) { return std::string_view(part).contains("mpi"); });
  if (context.parallelism == Parallelism::interpreter &&
      (mentions_mpi || contains_any_term(code, "dask spark ipcluster")))
    return true;
  return contains_any_term(code, "nodefile hostfile nodelist lsb_hosts lsb_mcpu_hosts machinefile");
}

void check_launcher(LintContext& context) {
  const ResourceRequest& resources = context.resources;
  if (context.parallelism == Parallelism::multi_host || context.parallelism == Parallelism::none)
    return;
  if (resources.nodes == 1 && !resources.may_spread) return;
  const LintTraits& traits = context.traits;
  const auto change = traits.get_single_host_change != nullptr
                          ? traits.get_single_host_change(context.submission)
                          : std::nullopt;
  Diagnostic& diagnostic =
      resources.nodes > 1
          ? context.report(
                "no_launcher", context.get_line(traits.node_options),
                fmt("The job gets {} {}, but nothing in it starts work beyond the first.",
                    resources.nodes, context.has_option(traits.chunk_option) ? "chunks" : "nodes"),
                fmt("Ask for one node, or start an MPI program with {}.", traits.launcher))
          : context.report(
                "may_span_hosts", context.get_line(traits.task_options),
                fmt("The {} cores may be on several hosts, but the job can use only the first.",
                    resources.cores),
                change ? "Add " + format_option_directive(context.submission.scheduler, change->key,
                                                          change->value)
                       : "Ask for cores on one host.");
  const bool is_already_set =
      change && std::ranges::any_of(context.submission.options, [&](auto& option) {
        return option.key == change->key &&
               option.value.contains(get_leading_identifier(change->value));
      });
  const bool fits_one_node =
      context.nodes.count_fitting({resources.request.value_or(Bytes()), resources.cores}) > 0;
  const bool is_certain = std::ranges::all_of(context.shell.commands, is_single_host_program);
  if (resources.nodes == 1 && change && !is_already_set && fits_one_node && is_certain)
    diagnostic.edits = context.make_edits(*change);
  if (may_launch_remotely(context) || context.has_invalid_line_with("span"))
    diagnostic.severity = Severity::note;
}

void report_threads(LintContext& context, int line, const std::string& description, int cores) {
  Diagnostic& diagnostic =
      context.report("too_many_threads", line,
                     fmt("{}, but the job has {}.", description, format_count(cores, "core")),
                     fmt("Ask for as many cores as threads, and use ${} for the count.",
                         context.traits.threads_variable));
  // An invalid directive for the core count has already been reported.
  const bool is_duplicate =
      cores == 1 &&
      std::ranges::any_of(split_words("cpu -c -n ppn smp"),
                          std::bind_front(&LintContext::has_invalid_line_with, &context));
  if (context.may_get_whole_nodes() || is_duplicate) diagnostic.severity = Severity::note;
}

void check_chunk_threads(LintContext& context) {
  for (const std::string_view chunk :
       split(context.submission.get_value(context.traits.chunk_option), '+')) {
    for (std::string_view field : split(chunk, ':')) {
      const int thread_count =
          consume_until(field, '=') == "ompthreads" ? parse_count(field).value_or(0) : 0;
      if (thread_count <= context.resources.host_cores) continue;
      report_threads(context, context.get_line(context.traits.chunk_option),
                     fmt("ompthreads is {}", thread_count), context.resources.host_cores);
    }
  }
}

// The number of ranks that a launcher starts, if it has no placement options.
std::optional<int> get_default_rank_count(const LintContext& context, const ShellCommand& command) {
  const auto options = get_launcher_options(command);
  if (options && options->empty()) return context.resources.tasks;
  if (!options || options->size() > 2) return std::nullopt;
  const auto value = find_option_value(*options, "-n -np --np --ntasks");
  return value ? parse_count(value->text) : std::nullopt;
}

void check_thread_variable(LintContext& context) {
  const ResourceRequest& resources = context.resources;
  const auto is_thread_variable = [](const ShellAssignment& assignment) {
    return contains_word(assignment.name,
                         "OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS "
                         "JULIA_NUM_THREADS NUMBA_NUM_THREADS");
  };
  const auto assignment_count =
      std::ranges::count_if(context.shell.assignments, is_thread_variable);
  for (const ShellAssignment& assignment : context.shell.assignments) {
    const int thread_count =
        is_thread_variable(assignment) ? parse_count(assignment.value.text).value_or(1) : 1;
    if (thread_count == 1) continue;
    const std::string description = fmt("{} is {}", assignment.name, thread_count);
    if (thread_count > resources.host_cores) {
      report_threads(context, assignment.value.line, description, resources.host_cores);
      continue;
    }
    if (assignment_count > 1) continue;  // Which value each command sees is not known.
    for (const ShellCommand& command : context.shell.commands) {
      const int rank_count = get_default_rank_count(context, command).value_or(0);
      if (command.line() >= assignment.value.line &&
          multiply_counts(rank_count, thread_count) > resources.cores) {
        report_threads(context, assignment.value.line,
                       fmt("{} in each of {} ranks", description, rank_count), resources.cores);
        break;
      }
    }
  }
}

void check_ranks(LintContext& context, const ShellCommand& command) {
  const auto options = get_launcher_options(command);
  const auto value = options ? find_option_value(*options, "-n -np --np --ntasks") : std::nullopt;
  const int rank_count = value ? parse_count(value->text).value_or(0) : 0;
  const int slot_count = std::max(context.resources.cores, context.resources.tasks);
  if (rank_count <= slot_count) return;
  for (const ShellWord& word : *options) {
    if (contains_any_term(word.text, "oversubscribe overcommit hwthread") || word.text == "-O")
      return;
  }
  Diagnostic& diagnostic =
      context.report("too_many_ranks", value->line,
                     fmt("This starts {} ranks, but the job has {}.", rank_count,
                         format_count(slot_count, "core")),
                     "Leave the number out: the launcher takes it from the job.");
  if (context.may_get_whole_nodes()) diagnostic.severity = Severity::note;
}

// srun starts its command once for each task, and each torchrun starts its own workers.
void check_nested_workers(LintContext& context, const ShellCommand& command) {
  const ResourceRequest& resources = context.resources;
  const auto options = get_launcher_options(command);
  const auto value = find_option_value(command.words, "--nproc_per_node --nproc-per-node");
  if (!options || !value || get_unwrapped_program(command) != "srun" ||
      resources.tasks <= resources.nodes ||
      find_option_value(*options, "-n --ntasks --ntasks-per-node --tasks-per-node"))
    return;
  const int workers_per_task = contains_word(value->text, "gpu auto")
                                   ? resources.gpus / resources.nodes
                                   : parse_count(value->text).value_or(0);
  const int worker_count = multiply_counts(workers_per_task, resources.tasks);
  const int slot_count = resources.gpus > 0 ? resources.gpus : resources.cores;
  if (workers_per_task < 2 || worker_count <= slot_count) return;
  context.report("too_many_ranks", value->line,
                 fmt("Each of {} tasks starts {} workers, {} in all, but the job has {}.",
                     resources.tasks, workers_per_task, worker_count,
                     format_count(slot_count, resources.gpus > 0 ? "GPU" : "core")),
                 "Start one task on each node: --ntasks-per-node=1.");
}

void check_serial(LintContext& context) {
  const ResourceRequest& resources = context.resources;
  const bool is_certain = context.parallelism == Parallelism::single_core;
  if ((!is_certain && context.parallelism != Parallelism::interpreter) || resources.cores < 4 ||
      resources.gpus > 0) {
    return;
  }
  const auto& commands = context.shell.commands;
  if (std::ranges::any_of(commands, &ShellCommand::is_background)) return;
  const auto is_nontrivial = [](const ShellCommand& command) {
    return classify_parallelism(command) != Parallelism::none;
  };
  // The stages of a pipeline run in parallel, and a sourced file may run the main program.
  const auto pipe_count = std::ranges::count(context.shell.code, '|');
  const std::string code = to_lower(context.shell.code);
  if (pipe_count * 2 >= resources.cores ||
      contains_any_term(code, "thread cpu core proc slots jobs worker"))
    return;
  const auto has_core_count_argument = [&](const ShellCommand& command) {
    return std::ranges::contains(command.words, std::to_string(resources.cores), &ShellWord::text);
  };
  if (!is_certain && std::ranges::any_of(commands, has_core_count_argument)) return;
  const auto is_source_command = [](const ShellCommand& command) {
    return contains_word(command.get_program(), "source .");
  };
  const ShellCommand& first = *std::ranges::find_if(commands, is_nontrivial);
  Diagnostic& diagnostic = context.report(
      "serial_command", context.get_cores_line(),
      is_certain ? fmt("The job gets {} cores, but its commands, such as {} on line {}, use one.",
                       resources.cores, first.get_program(), first.line())
                 : fmt("The job gets {} cores, and nothing tells its program to use them.",
                       resources.cores),
      "Ask for one core, or give the program its option for threads.");
  if (!is_certain || is_source_command(commands.back())) diagnostic.severity = Severity::note;
}

}  // namespace

void check_cores(LintContext& context) {
  if (context.traits.check_layout != nullptr) context.traits.check_layout(context);
  check_launcher(context);
  check_serial(context);
  if (context.resources.may_get_more_cores) return;
  check_chunk_threads(context);
  check_thread_variable(context);
  for (const ShellCommand& command : context.shell.commands) {
    check_ranks(context, command);
    check_nested_workers(context, command);
    if (const auto option = find_thread_option(command);
        option && option->thread_count > context.resources.host_cores) {
      report_threads(context, option->line,
                     fmt("{} is given {} threads", option->program, option->thread_count),
                     context.resources.host_cores);
    }
  }
}

}  // namespace jobfit
