#include "schedulers/lsf/parsers/jobs_fields.hpp"

#include "base/string_scanning.hpp"
#include "schedulers/lsf/gpu_request.hpp"
#include "schedulers/lsf/parsers/values.hpp"

namespace jobfit::lsf {
namespace {

using enum JobField;

class JobRowParser {
 public:
  JobRowParser(const JobFields& fields, ParseContext& context)
      : fields_(fields), context_(context) {}

  void parse(JobRecord& record) {
    JobAttempt& job = record.job;
    job.scheduler = Scheduler::lsf;
    job.id = get_job_id();
    job.name = parse_job_name(get_field(name));
    job.user = get_field(user);
    job.group = get_field(group);
    job.queue = get_field(queue);
    job.account = get_field(project);
    parse_termination(record);
    parse_placement(job);
    parse_times(job);
    parse_memory(record);
    if (!get_field(gpus).empty()) set_gpu_specification(job, fmt("num={}", get_field(gpus)));
  }

 private:
  std::string_view get_field(JobField field) const {
    const std::string_view text = trim(fields_[std::to_underlying(field)]);
    return text == "-" ? "" : text;
  }

  // An element's index is in a field of its own, and at the end of its name.
  std::string get_job_id() const {
    std::string_view index_text = get_field(index);
    if (std::string_view name_text = get_field(name);
        index_text.empty() && consume_suffix(name_text, "]")) {
      index_text = name_text.substr(name_text.rfind('[') + 1);
    }
    const bool has_index =
        parse_number<int>(index_text) > 0 && !get_field(id).empty() && !get_field(id).contains('[');
    return has_index ? fmt("{}[{}]", get_field(id), index_text) : std::string(get_field(id));
  }

  void parse_termination(JobRecord& record) {
    JobAttempt& job = record.job;
    job.state = parse_status(get_field(status));
    if (!job.state && !get_field(status).empty())
      context_.report_error(fmt("'{:.40}' is not an LSF job status", get_field(status)));
    job.exit_code =
        job.state == State::completed ? 0 : context_.parse_integer(get_field(exit_code));
    if (job.state.value_or(State::failed) == State::failed) set_reason(record, get_field(reason));
  }

  void parse_placement(JobAttempt& job) {
    HostList host_list;
    for (const std::string_view entry : split(get_field(hosts), ':')) add_slots(host_list, entry);
    host_list.move_to(job);
    job.cores.request = context_.parse_count(get_field(requested_slots));
    job.cores.allocation = coalesce_values(
        coalesce_values(context_.parse_count(get_field(slots)), job.cores.allocation),
        job.cores.request);
    job.nodes = coalesce_values(context_.parse_count(get_field(nodes)), job.nodes);
  }

  // "Dec 28 19:56 L", or from -W, "12/28-19:56:00".
  std::optional<ParsedTime> parse_time_field(JobField field) {
    constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
    const std::string_view text = get_field(field);
    const size_t month = text.size() > 6 && text[2] == '/' && text[5] == '-'
                             ? parse_number<size_t>(text.substr(0, 2)).value_or(0)
                             : 0;
    if (month < 1 || month > 12) return context_.parse_date_time(text);
    return context_.parse_date_time(
        fmt("{} {} {}", kMonths.substr(month * 3 - 3, 3), text.substr(3, 2), text.substr(6)));
  }

  void parse_times(JobAttempt& job) {
    if (const auto time = parse_time_field(submit))
      job.submit = context_.settings().zone.to_timestamp(*time);
    job.elapsed = context_.parse_duration(get_first_word(get_field(run_time)));
    job.cpu_time = context_.parse_duration(get_first_word(get_field(cpu)));
    // Until a job ends, its finish time is an estimate.
    const bool has_ended = job.state.value_or(State::completed) >= State::completed;
    context_.set_times(job, parse_time_field(start),
                       has_ended ? parse_time_field(finish) : std::nullopt);
    const std::string_view limit_text = get_text_before(get_first_word(get_field(time_limit)), "/");
    job.wall_time.limit = context_.parse_duration(limit_text);
    if (job.wall_time.limit && !limit_text.contains(':')) *job.wall_time.limit *= 60;
  }

  void parse_memory(JobRecord& record) {
    Evidence& evidence = record.evidence;
    // Values without a unit are in KB for bjobs -W, and in the site's unit in older versions.
    const auto site_unit = get_site_rules(context_.settings()).unit;
    const auto get_size = [&](JobField field) {
      return context_.parse_size(get_field(field), site_unit.value_or(kKiB));
    };
    record.job.reported_peak = coalesce_values(get_size(peak), get_size(memory));
    evidence.average_memory = get_size(average);
    evidence.swap = get_size(swap);
    evidence.address_space_limit = get_size(swap_limit);
    evidence.thread_count = context_.parse_count(get_field(threads));
    set_listed_memory(record,
                      coalesce_values(get_field(requirement), get_field(combined_requirement)),
                      get_size(limit), context_);
  }

  const JobFields& fields_;
  ParseContext& context_;
};

}  // namespace

void emit_job(const JobFields& fields, Origin origin, ParseContext& context) {
  JobRecord record{.origin = std::move(origin)};
  JobRowParser(fields, context).parse(record);
  if (record.job.id.empty() || starts_with_digit(record.job.id)) {
    context.emit(std::move(record));
  } else {
    context.report_error(fmt("'{:.40}' is not a job id", record.job.id));
  }
}

}  // namespace jobfit::lsf
