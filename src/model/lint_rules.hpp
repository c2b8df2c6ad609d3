#pragma once

// All lint rules, as in docs/lint.md. Codes are stable, because scripts and sites refer to them.

#include <algorithm>
#include <array>
#include <string_view>

namespace jobfit {

enum class Severity {
  note,     // A matter of style, or site-dependent.
  warning,  // Very likely wrong.
  error,    // The scheduler rejects the job, or the job cannot run.
};
constexpr auto get_enum_names(Severity) { return std::array{"note", "warning", "error"}; }

struct Rule {
  std::string_view code;
  Severity severity;  // The default; `explanation` states any exceptions.
  std::string_view summary;
  std::string_view explanation;
};

inline constexpr auto kRules = std::to_array<Rule>({
    // The text of the script
    {"crlf", Severity::error, "The script has Windows line ends",
     "sbatch refuses such a script. Elsewhere the shell takes the carriage return as part of each "
     "line's last word, so the interpreter or a file is not found."},
    {"byte_order_mark", Severity::error, "The script starts with a byte order mark",
     "Some editors put three invisible bytes before the first line, which then no longer starts "
     "with #! or a directive."},
    {"no_shebang", Severity::error, "The first line does not name an interpreter",
     "sbatch refuses a script that does not start with #!, even if only a blank line or a comment "
     "comes first."},
    {"typographic_character", Severity::error, "A dash, quote or space came from a word processor",
     "Documents and web pages turn - into a long dash, and curl quotes. Neither a scheduler nor a "
     "shell reads those as options or quoting."},
    {"late_directive", Severity::warning, "A directive comes after the first command",
     "Slurm and PBS stop reading directives at the first line that is neither blank nor a comment, "
     "even an assignment or `set -e`. LSF and Grid Engine read the whole script."},
    {"indented_directive", Severity::warning, "A directive is indented",
     "Only PBS reads a directive that is not at the very start of a line."},
    {"misspelt_directive", Severity::warning, "A directive's prefix is misspelt",
     "The prefix must be exact and in capitals. Otherwise the line is a comment, and nothing "
     "complains."},
    {"spaced_directive", Severity::note, "A space follows the # of a directive",
     "That makes it a comment. It is a common way to switch a directive off, so this is a warning "
     "only if the script has no other directive. LSF may read such a line all the same."},
    {"quoted_directive", Severity::warning,
     "A directive inside a here-document or string is read too",
     "LSF and Grid Engine scan every line, so the directives of a script that this one writes "
     "apply to this job."},
    {"foreign_directive", Severity::note, "A directive is for another scheduler",
     "It is ignored, except that sbatch translates some #PBS and #BSUB lines, which jobfit does "
     "not follow. A warning if the script has none for its own scheduler."},
    {"script_as_command", Severity::warning, "bsub is given a script as its command",
     "bsub reads #BSUB lines only from standard input, unless the site sets "
     "LSB_BSUB_PARSE_SCRIPT."},
    {"option_after_script", Severity::warning, "A submit option follows the script's name",
     "All words after the script are passed to the script, and the scheduler never sees them."},

    // Options
    {"unknown_option", Severity::error, "The submit command has no such option",
     "It refuses the job. A warning if the name is near no known one, since a site's plug-ins and "
     "newer versions add options."},
    {"missing_value", Severity::error, "An option lacks its value",
     "The submit command refuses the job, or takes the next directive's first word as the value."},
    {"stray_word", Severity::error, "A word belongs to no option",
     "It is usually a comment without its #, or a value with a space in it. Some versions of PBS "
     "and LSF let it pass."},
    {"space_in_value", Severity::error, "A space splits an option's value",
     "`--mem = 4G`, `mem=4 gb` and `a=1, b=2` are each several words, so the value is cut short."},
    {"open_quote", Severity::error, "A quote in a directive is not closed",
     "The submit command refuses the job."},
    {"bad_value", Severity::error, "The scheduler cannot read a value",
     "Slurm and PBS take only whole numbers in sizes, and Grid Engine takes G but not GB. Each has "
     "its own way to write a time."},
    {"variable_in_directive", Severity::warning, "A directive holds a shell variable",
     "Directives are read before any shell runs, so the text is taken as it is. Only a few "
     "options, such as Grid Engine's -o, expand a few names."},
    {"tilde_in_path", Severity::warning, "A path in a directive starts with ~",
     "Slurm does not expand it. The job fails at its start and leaves no output, since the "
     "directory ~ does not exist."},
    {"repeated_option", Severity::warning, "An option is given twice, with different values",
     "Only one takes effect. A note, unless the option sets the job's size or time."},
    {"overridden_directive", Severity::note, "The command line or a variable overrides a directive",
     "The command line wins over SBATCH_* variables, which win over the script."},
    {"unknown_resource", Severity::warning, "A resource is misspelt or out of place",
     "Sites define resources of their own, so only near misses of the standard ones are reported, "
     "and parts of nodes= or select= that a comma split off."},
    {"bad_requirement", Severity::error, "An LSF resource requirement is malformed",
     "Its brackets do not match, or a section or keyword is misspelt."},
    {"mixed_resource_styles", Severity::error, "select is used beside the older resources",
     "PBS Pro refuses job-wide nodes, ncpus or mem beside a select statement."},
    {"short_time", Severity::note, "The time limit is shorter than it looks",
     "Slurm and PBS read 24:00 as minutes and seconds, and PBS and Grid Engine read a bare number "
     "as seconds. A warning below a minute."},

    // Memory
    {"no_memory", Severity::warning, "The job asks for no memory",
     "It gets the site's default, and is killed if that is too little; or nothing is reserved, and "
     "it may take a node down. A note for jobs that usually get whole nodes or GPUs."},
    {"memory_not_reserved", Severity::warning, "LSF is told of memory, but reserves none",
     "select[mem>N] only picks a host with that much free at the start, so many jobs can pick the "
     "same one. With -M alone it is a note, since many sites then reserve the limit."},
    {"bare_number", Severity::warning, "A size has no unit, and is not what it seems",
     "A bare number is bytes to PBS and Grid Engine, MB to Slurm, and to LSF whatever "
     "LSF_UNIT_FOR_LIMITS says."},
    {"unit_unknown", Severity::note, "A size depends on an LSF setting that is not known",
     "Without LSF_UNIT_FOR_LIMITS, rusage is in MB and -M in KB. Most sites set it to MB, and some "
     "to GB."},
    {"decimal_unit", Severity::note, "A lower-case unit is decimal in Grid Engine",
     "4g is 4,000,000,000 bytes, 7% less than 4G."},
    {"tiny_memory", Severity::warning, "The request is too small for any program",
     "A shell alone takes several MiB. The unit is probably wrong."},
    {"huge_memory", Severity::warning, "The request is larger than nearly any node",
     "Often the job's total was given to an option that counts for each core. Used when the sizes "
     "of the nodes are unknown."},
    {"small_share", Severity::warning,
     "The memory is shared by all tasks, and leaves each very little",
     "Torque's mem is for the whole job: nodes=2:ppn=3,mem=2gb gives six tasks 341 MiB each. "
     "Slurm's --mem is for all tasks of a node."},
    {"conflicting_memory", Severity::warning, "Two memory options disagree",
     "Slurm refuses more than one of --mem, --mem-per-cpu and --mem-per-gpu. Elsewhere one figure "
     "is used to place the job and another to kill it."},
    {"memory_without_gpu", Severity::warning, "Memory is asked for each GPU, but no GPU is",
     "Slurm then refuses the job or ignores the figure."},
    {"all_host_memory", Severity::note, "--mem=0 takes all of a node's memory",
     "No other job can run beside this one, whatever cores are free."},
    {"limit_below_request", Severity::warning, "The limit is below the request",
     "The job is killed before it can use the memory that it waited for."},
    {"no_headroom", Severity::note, "The limit leaves no room above the request",
     "A job that passes its request for a moment is killed. Some sites insist on equal figures."},
    {"heap_too_large", Severity::warning, "A Java heap is larger than the job's memory",
     "Java collects garbage only as the heap fills, so it grows towards -Xmx and is killed on the "
     "way."},
    {"heap_fills_request", Severity::note, "A Java heap leaves no room for Java itself",
     "Code, thread stacks and buffers come on top of -Xmx, commonly a tenth more."},
    {"buffer_too_large", Severity::warning, "A tool is told to use more memory than the job has",
     "`sort -S`, `samtools sort -m` (for each thread) and the like fill what they are given. A "
     "percentage is of the node's memory, not the job's."},
    {"step_too_large", Severity::warning, "srun asks for more memory than the job has",
     "The step is refused."},

    // Cores and hosts
    {"no_launcher", Severity::warning, "Several nodes, but nothing starts work on them",
     "The script runs on the first node only. The others stay idle without srun, mpirun or the "
     "like. A note if the script calls another that may do so."},
    {"may_span_hosts", Severity::warning,
     "The cores may be on several hosts, but nothing starts work there",
     "Tasks and slots are placed wherever there is room. Threads can use only those on the first "
     "host."},
    {"more_nodes_than_tasks", Severity::warning, "There are fewer tasks than nodes",
     "Slurm lowers the number of nodes to the number of tasks."},
    {"tasks_exceed_layout", Severity::warning, "The tasks do not fit the nodes and tasks per node",
     "The three figures contradict each other. Versions of Slurm differ in which they drop, or "
     "refuse the job."},
    {"too_many_threads", Severity::warning, "More threads than cores",
     "They take turns on the job's cores, or take cores from other jobs."},
    {"too_many_ranks", Severity::warning, "More MPI ranks than cores",
     "The launcher refuses, or the ranks take turns and wait for each other."},
    {"serial_command", Severity::warning, "Many cores for commands that use one",
     "The others are idle, and the job waits longer to start. A note for Python, R and the like, "
     "whose libraries may use threads."},
    {"unset_variable", Severity::warning, "The script uses a variable that this job does not get",
     "SLURM_CPUS_PER_TASK is set only with --cpus-per-task, an array's index only in an array, and "
     "another scheduler's variables not at all."},
    {"background_without_wait", Severity::warning,
     "The script ends while its work runs in the background",
     "The job ends with the script, and the scheduler kills what is left."},
    {"partly_measured", Severity::warning, "`jobfit run` measures only a part of the script",
     "The other commands may need more, so the peak is a lower bound and never lowers the request. "
     "One line near the top measures the whole script."},
    {"misplaced_measure_line", Severity::warning,
     "The line that measures the script comes too late",
     "Commands above it are not measured, and it has no effect inside a block or a function."},
    {"array_index_unused", Severity::note, "An array's script never reads its index",
     "Every element does the same, unless a program reads the index itself."},
    {"array_output_shared", Severity::warning, "All elements of an array write to one file",
     "They overwrite or interleave each other's output."},
    {"exclusive_array", Severity::warning, "Each small element of a large array takes a whole node",
     "The array blocks many nodes, and finishes much later than if its elements shared them."},
    {"exclusive_advised", Severity::note, "The job would be better alone on its node",
     "It takes most of a node anyway, or is being measured, and a neighbour can disturb it."},

    // The site's nodes
    {"unknown_queue", Severity::warning, "The partition is misspelt",
     "It is not among the nodes' partitions, but close to one that is."},
    {"too_many_cores", Severity::error, "No node has that many cores",
     "The job is refused, or waits for ever."},
    {"too_many_nodes", Severity::error, "Too few nodes can take the job",
     "The job is refused, or waits for ever."},
    {"no_node_fits", Severity::error, "No node has that much memory",
     "The job is refused, or waits for ever."},
    {"whole_node_memory", Severity::warning, "The request is a node's whole memory",
     "The system keeps some, so only a larger node can serve it. Ask for 120 GB of 128. A note if "
     "the sizes of the nodes are unknown."},
    {"scarce_nodes", Severity::warning, "Only a few large nodes fit the request",
     "The job waits for one of them, which are at most a tenth of the nodes."},

    // The job's history
    {"over_requested", Severity::warning, "The request is far above what the job has needed",
     "The rest is kept from other jobs, and this one waits longer to start."},
    {"under_requested", Severity::warning, "The request is below what the job has needed",
     "It is likely to be killed, or to take memory that was reserved for others."},
    {"idle_cores", Severity::warning, "The job's past runs left half of its cores idle, or more",
     "Idle cores are kept from other jobs, and are charged to this one. A note with fewer than "
     "three runs."},
    {"cpu_overuse", Severity::warning, "The job's past runs kept more cores busy than it asks for",
     "It slows other jobs down, or slows down itself where the cores are enforced."},
    {"unused_time", Severity::note, "The time limit is far above the job's past run times",
     "The scheduler cannot fit the job into a short gap, so it waits longer to start."},
    {"timeout", Severity::warning, "The time limit is below what a past run has needed",
     "The job is likely to be killed before it finishes."},
    {"hung", Severity::warning, "A past run was idle until its time limit",
     "A longer limit does not help a job that waits for something that never happens."},
});

constexpr const Rule* find_rule(std::string_view code) {
  const auto* const rule = std::ranges::find(kRules, code, &Rule::code);
  return rule == kRules.end() ? nullptr : rule;
}

}  // namespace jobfit
