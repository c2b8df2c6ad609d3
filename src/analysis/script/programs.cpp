#include "analysis/script/programs.hpp"

#include <ranges>

#include "analysis/script/launchers.hpp"
#include "analysis/script/script_coverage.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kTrivialPrograms =
    ". : [ [[ alias basename break case cd chmod conda continue date declare df dirname du echo "
    "exit false free function hostname ln ls mamba micromamba mkdir ml module nproc popd printenv "
    "printf pushd pwd read return rm rmdir scontrol set shift shopt sleep source spack test touch "
    "trap true ulimit umask uname unset wait which whoami activate deactivate nvidia-smi qstat "
    "bc expr getconf id lscpu mktemp readlink realpath seq";
constexpr std::string_view kSerialPrograms =
    "awk bedtools bunzip2 bzip2 cat cp curl cut gawk grep gunzip gzip head join md5sum mv paste "
    "rsync scp sed sha256sum tail tar tee tr uniq unzip vcftools wc wget zcat zip";
constexpr std::string_view kInterpreters = "python python2 python3 R Rscript perl ruby";
constexpr std::string_view kMpiLaunchers =
    "srun mpirun mpiexec mpiexec.hydra mpirun.lsf mpiexec_mpt mpirun_rsh orterun prterun ibrun "
    "aprun jsrun lrun";
constexpr std::string_view kOtherLaunchers =
    "blaunch pbsdsh pbs_tmrsh qrsh ssh rsh pdsh clush charmrun poe horovodrun deepspeed mpprun "
    "gerun ccc_mprun lsgrun runjob mpibind mpijob disBatch disBatch.py";
// These may start processes on other hosts without a launcher.
constexpr std::string_view kSelfLaunchingPrograms =
    "abaqus ansys cfx5solve comsol fluent starccm+ orca g09 g16 molpro matlab julia nextflow "
    "snakemake spark-submit parallel eval bash sh csh tcsh zsh make launcher paramrun";
constexpr std::string_view kSubmitters = "sbatch salloc bsub qsub snakemake nextflow swarm";
constexpr std::string_view kWrappers = "time nice nohup exec command stdbuf";

struct ThreadedProgram {
  std::string_view programs;
  std::string_view options;
  bool is_serial_by_default;  // Uses one core unless one of `options` is given.
};
constexpr auto kThreadedPrograms = std::to_array<ThreadedProgram>({
    {"bwa bwa-mem2 fastqc kallisto", "-t", true},
    {"minimap2 spades.py megahit freebayes-parallel", "-t", false},
    {"bowtie bowtie2 hisat2 tophat stringtie", "-p", true},
    {"samtools bgzip", "-@", true},
    {"STAR", "--runThreadN", true},
    {"blastn blastp blastx tblastn tblastx psiblast", "-num_threads", true},
    {"featureCounts", "-T", true},
    {"pigz salmon diamond", "-p", false},
    {"xz zstd", "-T", false},
    {"make ninja", "-j --jobs", false},
    {"sort", "--parallel", false},
    {"gmx gmx_mpi", "-nt -ntomp", false},
    {"hmmsearch hmmscan", "--cpu", false},
    {"trimmomatic", "-threads", false},
});
constexpr std::string_view kThreadOptions =
    "--threads --nthreads --num-threads --num_threads --n-threads --n_threads";

using Words = std::span<const ShellWord>;

std::vector<std::string_view> get_texts(Words words) {
  return {std::from_range, words | std::views::transform(&ShellWord::text)};
}

// Drops leading wrappers such as `time` and `jobfit run --`.
Words strip_wrappers(const ShellCommand& command) {
  Words words = command.words;
  if (command.get_program() == "jobfit") {
    const auto end = std::ranges::find(words, std::string_view("--"), &ShellWord::text);
    if (words.end() - end > 1) words = {end + 1, words.end()};
  }
  while (words.size() > 1 && contains_word(get_base_name(words[0].text), kWrappers)) {
    words = words.subspan(1);
    while (words.size() > 1 && words[0].text.starts_with('-')) words = words.subspan(1);
  }
  return words;
}

// The words from the first that is one of `programs`, which may follow a launcher or a container.
Words find_invocation(const ShellCommand& command, std::string_view programs) {
  const Words words = command.words;
  if (contains_word(command.get_program(), kTrivialPrograms) || submits_jobs(command)) return {};
  const auto is_program = [&](const ShellWord& word) {
    return contains_word(get_base_name(word.text), programs);
  };
  const Words unwrapped = strip_wrappers(command);
  if (is_program(unwrapped[0])) return unwrapped;
  const std::string_view outer_program = get_base_name(unwrapped[0].text);
  if (outer_program != "srun" && !contains_word(outer_program, "singularity apptainer shifter"))
    return {};
  return {std::ranges::find_if(words, is_program), words.end()};
}

bool contains_any_keyword(std::string_view name, std::string_view keywords) {
  const std::string text = to_lower(name);
  return std::ranges::any_of(split_words(keywords),
                             [&](std::string_view keyword) { return text.contains(keyword); });
}

// A sourced file may run anything, unless its name indicates that it sets up an environment.
bool sources_script(Words command) {
  if (!contains_word(command[0].text, "source .") || command.size() < 2) return false;
  const std::string& file = command[1].text;
  return !file.ends_with("rc") &&
         !contains_any_keyword(file, "activate conda env /etc/ init module profile setup vars");
}

bool is_single_threaded(Words words) {
  const std::string_view program = get_base_name(words[0].text);
  const auto has_option = [&](std::string_view options) {
    return find_option_value(words, options);
  };
  if (contains_word(program, kSerialPrograms)) {
    const auto selects_compressor = [](const ShellWord& word) {
      return word.text.starts_with("-I") || word.text.starts_with("--use-compress");
    };
    return program != "tar" || std::ranges::none_of(words, selects_compressor);
  }
  // A variable with a constant value has been expanded, as one word.
  const auto may_contain_options = [](const ShellWord& word) {
    return word.text.starts_with('$') ? contains_any_keyword(word.text, "opt arg flag param")
                                      : word.text.starts_with('-') && word.text.contains(' ');
  };
  return std::ranges::any_of(kThreadedPrograms, [&](const ThreadedProgram& tool) {
    return tool.is_serial_by_default && contains_word(program, tool.programs) &&
           !has_option(tool.options) && !has_option(kThreadOptions) &&
           std::ranges::none_of(words, may_contain_options);
  });
}

}  // namespace

std::string_view get_unwrapped_program(const ShellCommand& command) {
  return get_base_name(strip_wrappers(command)[0].text);
}

bool contains_launcher(const ShellWord& word) {
  // The launcher may be inside a string or a substitution.
  for (std::string_view rest = word.text; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find_first_of(" (`="));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    const std::string_view name = get_base_name(part);
    if (contains_word(name, kMpiLaunchers) || contains_word(name, kOtherLaunchers) ||
        name.starts_with("mpirun") || name.starts_with("mpiexec")) {
      return true;
    }
  }
  return false;
}

Parallelism classify_parallelism(const ShellCommand& command) {
  const Words words = strip_wrappers(command);
  const std::string_view program = get_base_name(words[0].text);
  const bool runs_subcommand = contains_word(program, "conda mamba micromamba") &&
                               words.size() > 1 && words[1].text == "run";
  if (is_measure_command(command)) return Parallelism::none;
  if (sources_script(words)) return Parallelism::unknown;
  if (contains_word(program, kTrivialPrograms) && !runs_subcommand) return Parallelism::none;
  if (std::ranges::any_of(words, contains_launcher)) return Parallelism::multi_host;
  const bool is_script =
      (program.contains('.') && program.ends_with("sh")) || program.starts_with("Allrun");
  if (is_script || program.contains('$') || program.contains('`') ||
      contains_word(program, kSelfLaunchingPrograms)) {
    return Parallelism::unknown;
  }
  if (is_single_threaded(words)) return Parallelism::single_core;
  return contains_word(program, kInterpreters) ? Parallelism::interpreter
                                               : Parallelism::single_host;
}

bool is_single_host_program(const ShellCommand& command) {
  const std::string_view program = get_unwrapped_program(command);
  const Parallelism parallelism = classify_parallelism(command);
  if (parallelism > Parallelism::single_host || program.contains("mpi")) return false;
  return parallelism < Parallelism::interpreter ||
         std::ranges::any_of(
             kThreadedPrograms,
             [&](const ThreadedProgram& tool) { return contains_word(program, tool.programs); }) ||
         find_buffered_program(program) != nullptr;
}

bool runs_java(const ShellCommand& command) { return !find_invocation(command, "java").empty(); }

bool submits_jobs(const ShellCommand& command) {
  return contains_word(get_unwrapped_program(command), kSubmitters);
}

std::optional<ShellWord> find_option_value(Words words, std::string_view options) {
  return find_argument_value(get_texts(words), options).transform([&](const OptionValue& value) {
    return ShellWord{std::string(value.text), words[value.index].line};
  });
}

std::optional<Words> get_launcher_options(const ShellCommand& command) {
  const Words words = strip_wrappers(command);
  if (!contains_word(get_base_name(words[0].text), "srun mpirun mpiexec mpiexec.hydra")) return {};
  const std::vector<std::string> arguments(std::from_range,
                                           words | std::views::transform(&ShellWord::text));
  // A variable may expand to options.
  if (const auto index = find_task_index(arguments); index && !arguments[*index].starts_with('$'))
    return words.subspan(1, *index - 1);
  // With an option that find_task_index does not know, the word after an option is treated as its
  // value, unless it looks like a program.
  size_t end = 1;
  while (end < words.size() && words[end].text.starts_with('-')) {
    const bool has_value = words[end].text.contains('=') || is_digit(words[end].text.back());
    ++end;
    if (!has_value && end < words.size() && !words[end].text.starts_with('-') &&
        !words[end].text.starts_with("./")) {
      ++end;
    }
  }
  return words.subspan(1, end - 1);
}

std::optional<ThreadOption> find_thread_option(const ShellCommand& command) {
  const auto parse_option = [](Words words,
                               std::string_view options) -> std::optional<ThreadOption> {
    const auto value = find_option_value(words, options);
    const auto thread_count = value ? parse_number<int>(value->text) : std::nullopt;
    if (!thread_count) return std::nullopt;
    return ThreadOption{std::string(get_base_name(words[0].text)), *thread_count, value->line};
  };
  if (contains_word(command.get_program(), kTrivialPrograms) || submits_jobs(command))
    return std::nullopt;
  for (const ThreadedProgram& tool : kThreadedPrograms) {
    if (auto option = parse_option(find_invocation(command, tool.programs), tool.options))
      return option;
  }
  return parse_option(strip_wrappers(command), kThreadOptions);
}

std::optional<BufferOption> find_buffer_option(const ShellCommand& command) {
  for (const BufferedProgram& tool : kBufferedPrograms) {
    const Words words = find_invocation(command, tool.program);
    const auto buffer = parse_buffer_arguments(tool, get_texts(words));
    if (!buffer || !buffer->value) continue;
    const std::string threads =
        buffer->thread_count > 1 ? fmt(" for each of {} threads", buffer->thread_count) : "";
    return BufferOption{fmt("{}'s buffer of {}{}", tool.program, buffer->value->text, threads),
                        buffer->size, buffer->node_fraction, words[buffer->value->index].line};
  }
  return std::nullopt;
}

}  // namespace jobfit
