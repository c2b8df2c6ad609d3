// The report that Jobstats prints and mails in place of seff's.

#include "base/string_scanning.hpp"
#include "formats/host_list.hpp"
#include "schedulers/slurm/parsers/parsers.hpp"
#include "schedulers/slurm/parsers/values.hpp"

namespace jobfit::slurm {
namespace {

constexpr std::string_view kTitle = "Slurm Job Statistics";
constexpr auto kSignatures = std::to_array<std::string_view>({kTitle});
constexpr int kMaxUnrelatedLines = 40;  // The meters, and a site's extra metrics.
constexpr Bytes kMaxSum = kTiB * 1e6;

// Jobstats colours some values if it writes to a terminal.
std::string strip_escapes(std::string_view line) {
  std::string text(consume_until(line, '\x1b'));
  while (!line.empty()) {
    const std::string_view part = consume_until(line, '\x1b');
    if (const size_t end = part.find_first_of("mB"); end < part.size())
      text += part.substr(end + 1);
  }
  return text;
}

void add_size(std::optional<Bytes>& sum, std::optional<Bytes> size) {
  if (size) sum = std::min(sum.value_or(Bytes()) + *size, kMaxSum);
}

class JobstatsParser {
 public:
  explicit JobstatsParser(ParseContext& context) : context_(context) {}

  void parse() {
    InputBuffer& input = context_.input();
    input.read_line();
    record_.origin = context_.origin();
    for (int unrelated_count = 0;
         unrelated_count < kMaxUnrelatedLines && input.peek_line() && !is_finished();) {
      const std::string line = strip_escapes(*input.read_line());
      unrelated_count = parse_line(trim(line)) ? 0 : unrelated_count + 1;
    }
    if (job_.id.empty() || !job_.state) {
      context_.report_error("the record is truncated: it has no valid Job ID and State",
                            record_.origin.line);
      return;
    }
    finish_times();
    finish_memory();
    finish_gpus();
    context_.emit(std::move(record_));
  }

 private:
  enum class Section { header, other, cpu_time, memory, gpu_utilization, gpu_memory, notes };

  bool is_finished() const {
    // The first lines of the header resemble those of other formats.
    if (job_.state && context_.is_at_format_start()) return true;
    const auto gpu_count = job_.gpus.allocation;
    return section_ == Section::notes ||
           (gpu_count ? gpu_memory_count_ >= gpu_count : job_.nodes && memory_count_ >= job_.nodes);
  }

  bool parse_line(std::string_view line) {
    if (line.empty() || line.starts_with("====")) return false;
    if (line == "Notes") {
      section_ = Section::notes;
    } else if (line.starts_with("CPU utilization per node")) {
      section_ = Section::cpu_time;
    } else if (line.starts_with("CPU memory usage per node")) {
      section_ = Section::memory;
    } else if (line.starts_with("GPU utilization per node")) {
      section_ = Section::gpu_utilization;
    } else if (line.starts_with("GPU memory usage per node")) {
      section_ = Section::gpu_memory;
    } else if (!line.contains(": ")) {
      section_ = Section::other;
      return false;
    } else if (section_ == Section::header) {
      parse_header_field(get_text_before(line, ": "), trim(get_text_after(line, ": ")));
    } else if (!line.starts_with("Total used")) {
      return parse_row(get_text_before(line, ": "), get_first_word(get_text_after(line, ": ")));
    }
    return true;
  }

  void parse_header_field(std::string_view label, std::string_view value) {
    if (label == "Job ID") job_.id = starts_with_digit(value) ? value : "";
    if (label == "Job Name") job_.name = value;
    if (label == "State") set_state(record_, value, context_);
    if (label == "Nodes") job_.nodes = context_.parse_count(value);
    if (label == "CPU Cores") job_.cores.allocation = context_.parse_count(value);
    if (label == "GPUs") job_.gpus.allocation = context_.parse_count(value);
    if (label == "QOS/Partition") job_.queue = get_text_after(value, "/");
    if (label == "Cluster") job_.cluster = value;
    if (label == "Start Time") start_ = parse_start_time(value);
    if (label == "Run Time") job_.elapsed = context_.parse_duration(get_first_word(value));
    if (label == "Time Limit") job_.wall_time.limit = context_.parse_duration(value);
    if (label == "CPU Memory" && starts_with_digit(value))
      job_.memory.request = parse_bytes(get_first_word(value)).value_or(Bytes());
    if (label.ends_with("/Account")) {
      job_.user = consume_until(value, '/');
      job_.account = value;
    }
  }

  // "Mon Dec 14, 2026 at 9:00 AM".
  std::optional<ParsedTime> parse_start_time(std::string_view text) const {
    const auto words = split_words(text);
    if (words.size() != 7) return std::nullopt;
    const auto hour = parse_number<std::uint8_t>(get_text_before(words[5], ":"));
    if (!hour) return std::nullopt;
    return parse_time(
        fmt("{} {} {:02}:{}:00 {}", words[1], get_text_before(words[2], ","),
            *hour % 12 + (words[6] == "PM" ? 12 : 0), get_text_after(words[5], ":"), words[3]),
        context_.settings().reference_time);
  }

  // `value` is "used/total", or a percentage.
  bool parse_row(std::string_view host, std::string_view value) {
    const std::string_view used = consume_until(value, '/');
    if (section_ == Section::other || !starts_with_digit(used)) return false;
    if (section_ == Section::cpu_time) {
      get_host(host).cpu_time = context_.parse_duration(used);
    } else if (section_ == Section::memory) {
      get_host(host).memory = context_.parse_size(used);
      add_size(job_.memory.allocation, context_.parse_size(value));
      ++memory_count_;
    } else if (section_ == Section::gpu_utilization) {
      const auto percent = context_.parse_double(get_text_before(used, "%"));
      if (percent && *percent <= 100) gpu_percents_.push_back(*percent);
    } else {
      const Bytes peak = context_.parse_size(used).value_or(Bytes());
      add_size(job_.reported_gpu_usage.peak, peak);
      update_maximum(record_.evidence.max_peak_per_gpu, std::optional(peak));
      update_maximum(record_.evidence.gpu_memory, context_.parse_size(value));
      ++gpu_memory_count_;
    }
    return true;
  }

  // Both sections list the hosts in the same order.
  HostUsage& get_host(std::string_view name) {
    const auto index = static_cast<size_t>(memory_count_);
    if (section_ == Section::memory && index < hosts_.size() && hosts_[index].host == name)
      return hosts_[index];
    return hosts_.emplace_back(std::string(name));
  }

  void finish_times() {
    if (job_.state == State::completed) job_.exit_code = 0;
    context_.set_times(job_, start_, std::nullopt);
    job_.times_estimated = job_.start.has_value();  // The start is given to the minute.
    if (job_.start && job_.elapsed && job_.state > State::running)
      job_.end = *job_.start + ceil<std::chrono::seconds>(*job_.elapsed);
    for (const HostUsage& host : hosts_) {
      if (host.cpu_time) job_.cpu_time = job_.cpu_time.value_or(Seconds()) + *host.cpu_time;
    }
  }

  void finish_memory() {
    ResourceRecord<Bytes>& memory = job_.memory;
    if (memory.request == Bytes()) memory.request.reset();
    const bool has_all_hosts = memory_count_ >= job_.nodes;
    if (!has_all_hosts) memory.allocation.reset();
    // The header prints 64000M as 64GB, and the rows round to a tenth of their unit.
    if (memory.request && memory.allocation && *memory.allocation > *memory.request * 0.95 &&
        *memory.allocation < *memory.request * 1.005) {
      if (*memory.allocation < *memory.request * 0.99) memory.request = memory.allocation;
      memory.allocation = memory.request;
    }
    if (!memory.request) memory.request = memory.allocation;
    memory.limit = memory.allocation;
    std::vector<std::string> names;
    for (const HostUsage& host : hosts_) {
      names.push_back(host.host);
      add_size(job_.reported_peak, host.memory);
      if (has_all_hosts && job_.nodes > 1)
        update_maximum(record_.evidence.max_per_node, host.memory);
    }
    if (!has_all_hosts && job_.reported_peak) job_.reported_kind = PeakKind::largest_task;
    job_.hosts = join(names, ",");
    if (hosts_.size() > 1) record_.evidence.hosts = std::move(hosts_);
  }

  // Jobstats has no utilization for a MIG slice.
  void finish_gpus() {
    const auto gpu_count = job_.gpus.allocation;
    if (gpu_memory_count_ != gpu_count) record_.evidence.max_peak_per_gpu.reset();
    if (std::ssize(gpu_percents_) != gpu_count) return;
    GpuUsage& usage = job_.reported_gpu_usage;
    usage.utilization = std::ranges::fold_left(gpu_percents_, 0.0, std::plus()) / 100 / *gpu_count;
    usage.unused_count = clamp_count(std::ranges::count(gpu_percents_, 0.0));
  }

  ParseContext& context_;
  JobRecord record_{.job = {.scheduler = Scheduler::slurm}};
  JobAttempt& job_ = record_.job;
  Section section_ = Section::header;
  std::optional<ParsedTime> start_;
  std::vector<HostUsage> hosts_;
  std::vector<double> gpu_percents_;
  int memory_count_ = 0;
  int gpu_memory_count_ = 0;
};

}  // namespace

const Parser kJobstats{"jobstats",
                       [](const Lookahead& lookahead) {
                         return trim(lookahead.line) == kTitle &&
                                lookahead.contains_nearby("Job ID:");
                       },
                       [](ParseContext& context) { JobstatsParser(context).parse(); }, kSignatures};

}  // namespace jobfit::slurm
