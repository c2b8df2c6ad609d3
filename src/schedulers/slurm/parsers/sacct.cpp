// The tables of sacct and sstat: a row for each job, followed by a row for each of its steps.

#include <bit>

#include "base/string_scanning.hpp"
#include "formats/host_list.hpp"
#include "formats/table_rows.hpp"
#include "model/host_names.hpp"
#include "model/workflow_steps.hpp"
#include "schedulers/slurm/parsers/parsers.hpp"
#include "schedulers/slurm/parsers/row_grouper.hpp"
#include "schedulers/slurm/parsers/values.hpp"

namespace jobfit::slurm {
namespace {

// clang-format off
enum class Field {
  id, raw_id, name, user, group, account, queue, cluster, hosts, state, exit,
  submit, start, end, elapsed, time_limit, limit_minutes, cpu, user_cpu, system_cpu,
  cores, requested_cores, nodes, requested_nodes, tasks,
  memory, allocated, requested, max_rss, average_rss, total_usage, max_vm, comment,
  max_usage, average_usage,
};
constexpr auto kFieldNames = std::to_array<std::string_view>({
    "jobid jobidraw", "jobidraw", "jobname", "user uid", "group gid", "account", "partition",
    "cluster", "nodelist", "state", "exitcode",
    "submit", "start", "end", "elapsedraw elapsed", "timelimit", "timelimitraw", "totalcpu",
    "usercpu", "systemcpu",
    "alloccpus ncpus", "reqcpus", "nnodes allocnodes", "reqnodes", "ntasks",
    "reqmem", "alloctres", "reqtres", "maxrss", "averss", "tresusageintot", "maxvmsize", "comment",
    "tresusageinmax", "tresusageinave",
});
// clang-format on

// The ruler under JobID, or the usual start of a header.
constexpr auto kSignatures =
    std::to_array<std::string_view>({"-------- --", "JobID|JobName", "JobID|State"});

// Columns that may contain the delimiter, which sacct does not escape.
constexpr auto kFreeTextColumns =
    std::to_array<std::string_view>({"jobname", "constraints", "submitline", "comment",
                                     "admincomment", "systemcomment", "workdir", "extra"});

bool matches_format(const Lookahead& lookahead) {
  if (!lookahead.may_be_header()) return false;
  if (!contains_ignoring_case(lookahead.line, "jobid") &&
      !contains_ignoring_case(lookahead.line, "maxrss")) {
    return false;
  }
  using enum Field;
  const auto header_fields = find_header_fields(lookahead.line, kFieldNames);
  const auto distinctive_fields =
      make_field_mask(name, exit, elapsed, cpu, cores, memory, allocated, requested, max_rss,
                      total_usage, max_usage, start, end, submit);
  if ((header_fields & make_field_mask(id)) == 0)
    return (header_fields & make_field_mask(max_rss)) != 0 && std::popcount(header_fields) > 2;
  // squeue and bjobs share the other headings, but print them in capitals.
  return (header_fields & distinctive_fields) != 0 ||
         (lookahead.line.contains("JobID") && std::popcount(header_fields) > 1);
}

bool is_plausible_row(const TableRows& row) {
  using enum Field;
  const auto is_numeric = [&](Field field) {
    return starts_with_digit(row[field]) || is_placeholder(row[field]);
  };
  return (!row.has_field(state) || parse_state(row[state])) &&
         (!row.has_field(exit) || row[exit].contains(':')) &&
         std::ranges::all_of(
             std::array{id, submit, start, end, elapsed, cores, nodes, memory, max_rss},
             is_numeric);
}

void repair_row(TableRows& rows, Cells& cells) {
  const auto headings = rows.column_names();
  if (cells.size() < headings.size()) {
    // A script given to --wrap may span several lines.
    if (headings.back() == "submitline" && !starts_with_digit(rows.line())) cells.clear();
    return;
  }
  const Cells original_cells = cells;
  for (size_t index = 0; index < headings.size(); ++index) {
    if (!std::ranges::contains(kFreeTextColumns, headings[index])) continue;
    merge_cells(cells, index, original_cells.size() - headings.size());
    if (is_plausible_row(rows)) return;
    cells = original_cells;
  }
  // With space delimiters, "CANCELLED by 0" is three cells.
  if (const size_t state_column = rows.get_column_index(Field::state);
      cells.size() == headings.size() + 2 && state_column < headings.size() &&
      cells[state_column + 1] == "by") {
    merge_cells(cells, state_column, 2);
  }
}

class SacctParser {
 public:
  explicit SacctParser(ParseContext& context)
      : context_(context), row_(context, kFieldNames, repair_row), grouper_(context) {}

  void parse() {
    check_id_column();
    while (row_.read_row()) parse_row();
    grouper_.finish();
  }

  void parse_embedded() {
    row_.allow_other_text();
    while (row_.read_row()) {
      if (is_plausible_row(row_)) parse_row();
    }
    grouper_.finish();
  }

 private:
  using enum Field;
  using Source = RowGroup::Source;

  // Text before the header's first column name would hide the IDs.
  void check_id_column() {
    const std::string& column_name = row_.column_names().front();
    if (row_.has_field(id) || !column_name.ends_with("jobid")) return;
    context_.report_error(fmt(
        "the first column is '{:.40}', not JobID: remove the prefix of each line", column_name));
  }

  void parse_row() {
    const std::string_view full_id = row_[id];
    if (row_.has_field(id) && !starts_with_digit(full_id)) {
      context_.report_error(fmt("'{:.40}' is not a job id", full_id));
      return;
    }
    const std::string_view job_id = full_id.substr(0, full_id.find('.'));
    const std::string_view suffix = full_id.substr(job_id.size());
    if (suffix.empty() && !is_unmarked_step()) {
      RowGroup& row_group = grouper_.add_job_row(job_id);
      parse_job(row_group, job_id, Source::job);
      row_group.has_job_row_usage = !row_[max_rss].empty();
      if (row_group.has_job_row_usage) parse_step(row_group, Step::Kind::script);
      return;
    }
    const bool is_extern = suffix.starts_with(".ex") || row_[name] == "extern";
    RowGroup& row_group = grouper_.add_step_row(job_id);
    const Source source = is_extern ? Source::external_step : Source::step;
    if (row_group.source < source) parse_job(row_group, job_id, source);
    parse_step(row_group, is_extern ? Step::Kind::external : get_step_kind(suffix));
  }

  // Uses `suffix`, the text after the job ID, or the step name if `suffix` is truncated.
  Step::Kind get_step_kind(std::string_view suffix) const {
    const bool is_numbered = suffix.size() > 1 && suffix != ".+"
                                 ? is_digit(suffix[1])
                                 : !row_[name].empty() && row_[name] != "batch";
    return is_numbered ? Step::Kind::numbered : Step::Kind::script;
  }

  // Detects a step whose ID is missing or truncated before the dot.
  bool is_unmarked_step() const {
    if (row_.has_field(id) && !row_[id].ends_with('+')) return is_step_zero();
    return row_[name] == "batch" || row_[name] == "extern" || !row_[max_rss].empty() ||
           (row_.has_field(user) && row_[user].empty());
  }

  // A spreadsheet saves the step ID 501.0 as the number 501. Unlike the row of a requeued job, a
  // step's row has no user or partition, and has usage.
  bool is_step_zero() const {
    const RowGroup* row_group = grouper_.get_current_group();
    if (row_group == nullptr || row_group->record.job.id != row_[id] ||
        row_group->source != Source::job)
      return false;
    const JobAttempt& job = row_group->record.job;
    if (!job.user.empty()) return row_[user].empty();
    if (!job.queue.empty()) return row_[queue].empty();
    return !row_[max_rss].empty() && !row_group->has_job_row_usage;
  }

  void parse_job(RowGroup& row_group, std::string_view job_id, Source source) {
    row_group.source = source;
    JobRecord& record = row_group.record;
    // Assigning a temporary would cost as much again as constructing it.
    std::destroy_at(&record);
    new (&record) JobRecord{.origin = context_.origin()};
    JobAttempt& job = record.job;
    job.scheduler = Scheduler::slurm;
    job.id = job_id;
    if (source == Source::job) job.name = row_[name];
    if (row_.has_field(comment)) apply_rule_comment(record, row_[comment]);
    job.user = row_[user];
    job.group = row_[group];
    job.account = row_[account];
    job.queue = row_[queue];
    job.cluster = row_[cluster];
    if (!row_[hosts].starts_with("None")) job.hosts = row_[hosts];
    if (const auto raw = get_text_before(row_[raw_id], "."); raw != job_id)
      record.evidence.raw_id = raw;
    set_accounting_state(record, row_[state], context_);
    set_exit_status(record, row_[exit]);
    parse_times(job);
    parse_resources(record);
  }

  void parse_times(JobAttempt& job) {
    job.submit = context_.parse_timestamp(row_[submit]);
    context_.parse_into(job.elapsed, row_[elapsed]);
    context_.set_times(job, context_.parse_date_time(row_[start]),
                       context_.parse_date_time(row_[end]));
    context_.parse_into(job.wall_time.limit, row_[time_limit]);
    if (const auto minutes = parse_number<unsigned>(row_[limit_minutes])) {
      job.wall_time.limit = Seconds(60.0 * *minutes);
    }
    context_.parse_into(job.cpu_time, row_[cpu]);
    if (!job.cpu_time && row_.has_field(user_cpu)) {
      job.cpu_time = context_.parse_duration(row_[user_cpu]).transform([&](Seconds user_time) {
        return user_time + context_.parse_duration(row_[system_cpu]).value_or(Seconds());
      });
    }
    // Slurm adds a step's CPU time only when it ends, and prints zero if it gathers no usage.
    if (job.cpu_time == Seconds() || job.state == State::running) job.cpu_time.reset();
  }

  // Sets `field` only if it is empty. Counts of 1024 or more may be printed as "1.50K".
  void fill_count(std::optional<int>& field, std::string_view text) {
    if (field || text.empty()) return;
    if (!consume_suffix(text, "K")) {
      if (const auto count = context_.parse_count(text)) field.emplace(*count);
    } else if (const auto thousands = context_.parse_double(text)) {
      field = static_cast<int>(std::clamp(*thousands, 0.0, 1e6) * 1024);
    }
  }

  // Takes the count from `column`, or else from `key` in the TRES list of `tres_column`.
  void fill_count(std::optional<int>& field, Field column, Field tres_column,
                  std::string_view key) {
    fill_count(field, row_[column]);
    if (!field) fill_count(field, get_tres_value(tres_column, key));
  }

  std::string_view get_tres_value(Field tres_column, std::string_view key) const {
    const std::string_view value = find_list_value(row_[tres_column], key);
    return value.ends_with('+') ? std::string_view() : value;
  }

  // Returns empty if the input ends inside the size `text`. Only the lack of a unit shows that.
  std::string_view check_size_text(std::string_view text) {
    if (text.empty() || !is_digit(text.back()) || text == "0") return text;
    if (has_unitless_sizes_ || row_.has_line_ending() || text.end() != row_.line().end()) {
      has_unitless_sizes_ = true;
      return text;
    }
    context_.report_error(fmt("the input is truncated: it ends inside the size '{:.40}'", text));
    return {};
  }

  void parse_size(std::optional<Bytes>& field, std::string_view text, Bytes default_unit) {
    context_.parse_into(field, check_size_text(text), default_unit);
  }

  void parse_resources(JobRecord& record) {
    JobAttempt& job = record.job;
    fill_count(job.cores.allocation, cores, allocated, "cpu");
    // MaxMemPerCPU raises ReqCPUS, but current versions keep the original count in ReqTRES.
    fill_count(job.cores.request, get_tres_value(requested, "cpu"));
    fill_count(job.cores.request, row_[requested_cores]);
    fill_count(job.nodes, nodes, allocated, "node");
    if (!job.nodes && !job.hosts.empty() && !job.hosts.ends_with('+')) {
      if (const auto names = expand_hosts(job.hosts); !names.empty()) job.nodes = names.size();
    }
    if (!job.nodes) fill_count(job.nodes, get_text_before(row_[requested_nodes], "-"));
    if (!job.nodes) fill_count(job.nodes, get_tres_value(requested, "node"));
    parse_size(job.memory.allocation, get_tres_value(allocated, "mem"), kMiB);
    job.memory.limit = job.memory.allocation;
    set_gpu_resources(record, row_[requested], row_[allocated]);
    parse_request(record);
    if (row_.has_field(memory)) clear_placeholder_name(job);
    if (!job.memory.request) job.memory.request = job.memory.limit;
    if (!job.memory.request) parse_size(job.memory.request, get_tres_value(requested, "mem"), kMiB);
  }

  // Before Slurm 21.08, ReqMem ends in "c" for each CPU or "n" for each node.
  void parse_request(JobRecord& record) {
    JobAttempt& job = record.job;
    std::string_view text = check_size_text(row_[memory]);
    const bool per_core = consume_suffix(text, "c");
    const bool per_node = consume_suffix(text, "n");
    if (text.ends_with('?')) return;  // "0?" or "16?": an unknown size, whose unit overflowed.
    context_.parse_into(job.memory.request, text, kMiB);
    if (!job.memory.request || (!per_core && !per_node)) return;
    const auto core_count = job.cores.get_reserved();
    if (!per_core) record.evidence.request_form = "--mem";
    if (per_core) set_memory_per_cpu(record, *job.memory.request);
    if (const auto multiplier = per_core ? core_count : job.nodes) {
      job.memory.request = *job.memory.request * *multiplier;
    } else if (job.memory.limit) {
      job.memory.request.reset();
    } else if (per_core) {
      job.memory.request.reset();
      context_.report_warning(
          "ReqMem is per CPU, so requests are unknown: add AllocCPUS to sacct's fields");
    } else if (core_count != 1) {
      job.memory.request.reset();
      context_.report_warning(
          "ReqMem is per node, so requests are unknown: add NNodes to sacct's fields");
    }
  }

  void parse_gpu_usage(Step& step) {
    for (const Field column : {total_usage, average_usage, max_usage}) {
      if (!row_[column].contains("gres/gpu") || (column == average_usage && !step.tasks)) continue;
      const std::string_view memory_text = get_tres_value(column, "gres/gpumem");
      if (memory_text.empty()) continue;
      const int multiplier = column == average_usage ? *step.tasks : 1;
      const auto percent = parse_number<std::uint16_t>(get_tres_value(column, "gres/gpuutil"));
      step.gpu = {
          context_.parse_size(check_size_text(memory_text), kByte).value_or(Bytes()) * multiplier,
          percent.transform(
              [&](int value) { return clamp_count(std::int64_t{value} * multiplier); }),
          column == max_usage};
      return;
    }
  }

  void parse_step(RowGroup& row_group, Step::Kind kind) {
    JobRecord& record = row_group.record;
    // A job's own row reads 0:0 even if it was killed.
    if (!row_.has_field(state) && record.job.exit_code == 0 &&
        (kind == Step::Kind::script || row_[exit] == "0:125"))
      set_exit_status(record, row_[exit]);
    Step step{.kind = kind,
              .state = parse_state(row_[state]),
              .cancelled_by_root = row_[state] == "CANCELLED by 0"};
    fill_count(step.tasks, row_[tasks]);
    fill_count(step.nodes, nodes, allocated, "node");
    parse_size(step.max_task_peak, row_[max_rss], kByte);
    if (!step.max_task_peak && row_.has_field(max_usage))
      parse_size(step.max_task_peak, get_tres_value(max_usage, "mem"), kByte);
    parse_size(step.total_peak, get_tres_value(total_usage, "mem"), kByte);
    parse_size(step.address_space,
               coalesce_values(get_tres_value(total_usage, "vmem"), row_[max_vm]), kByte);
    // Slurm computes the average from the total.
    if (!step.total_peak && step.tasks > 1) {
      const auto mean_text =
          coalesce_values(row_[average_rss], get_tres_value(average_usage, "mem"));
      if (const auto mean = context_.parse_size(check_size_text(mean_text), kByte))
        step.total_peak = *mean * *step.tasks;
    }
    if (kind == Step::Kind::numbered) {
      fill_count(step.cores, cores, allocated, "cpu");
      if (row_.has_field(end)) step.start = context_.parse_timestamp(row_[start], record.job.start);
      step.end = context_.parse_timestamp(row_[end], step.start);
    }
    if (record.job.gpus.allocation || !row_.has_field(allocated)) parse_gpu_usage(step);
    if (ends_at_resize(record))
      add_step_allocation(record, context_.parse_size(get_tres_value(allocated, "mem"), kMiB));
    row_group.steps.push_back(step);
  }

  ParseContext& context_;
  TableRows row_;
  RowGrouper grouper_;
  bool has_unitless_sizes_ = false;
};

}  // namespace

const Parser kSacct{"sacct", matches_format,
                    [](ParseContext& context) { SacctParser(context).parse(); }};
const Parser kEmbeddedSacct{"sacct", matches_format,
                            [](ParseContext& context) { SacctParser(context).parse_embedded(); },
                            kSignatures};

}  // namespace jobfit::slurm
