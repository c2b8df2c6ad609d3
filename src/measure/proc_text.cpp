#include "measure/proc_text.hpp"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>

#include "base/text.hpp"

namespace jobfit {
namespace {

template <class Number = std::int64_t>
Number parse_field(std::string_view word, int base = 10) {
  Number value = 0;
  std::from_chars(word.begin(), word.end(), value, base);
  return value;
}

Bytes parse_kib(std::string_view rest) { return Bytes(parse_field(consume_word(rest)) * 1024); }

}  // namespace

Bytes get_page_size() {
  static const Bytes size(sysconf(_SC_PAGESIZE));
  return size;
}

std::optional<std::int64_t> find_keyed_number(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = consume_until(text, '\n');
    if (line.starts_with(key) && consume_word(line) == key) {
      return parse_number<std::int64_t>(consume_word(line));
    }
  }
  return std::nullopt;
}

std::optional<ProcessStat> parse_stat(std::string_view text) {
  // comm may contain any character, including parentheses and newlines.
  const size_t comm_start = text.find('(');
  const size_t comm_end = text.rfind(')');
  if (comm_end == std::string_view::npos || comm_start > comm_end) return std::nullopt;
  std::string_view rest = text.substr(comm_end + 1);
  std::array<std::string_view, 29> fields;  // Numbered as in proc(5).
  for (size_t i = 3; i < fields.size(); ++i) fields[i] = consume_word(rest);
  if (fields.back().empty()) return std::nullopt;

  static const Seconds tick(1 / static_cast<double>(sysconf(_SC_CLK_TCK)));
  constexpr std::int64_t kPfForkNoExec = 0x40;
  const auto sum_fields = [&](size_t a, size_t b) {
    return parse_field(fields[a]) + parse_field(fields[b]);
  };
  return ProcessStat{.comm = std::string(text.substr(comm_start + 1, comm_end - comm_start - 1)),
                     .state = fields[3].front(),
                     .ppid = parse_field<pid_t>(fields[4]),
                     .fork_no_exec = (parse_field(fields[9]) & kPfForkNoExec) != 0,
                     .faults = sum_fields(10, 12),
                     .child_faults = sum_fields(11, 13),
                     .cpu_time = tick * sum_fields(14, 15),
                     .child_cpu_time = tick * sum_fields(16, 17),
                     .thread_count = parse_field<int>(fields[20]),
                     .start_time = parse_field<std::uint64_t>(fields[22]),
                     .vsize = Bytes(parse_field(fields[23])),
                     .rss = get_page_size() * parse_field(fields[24]),
                     .start_stack = parse_field<std::uint64_t>(fields[28])};
}

std::int64_t get_fault_around_count(Bytes page_size) {
  return std::max(kFaultAroundSize.count() / page_size.count(), std::int64_t{1});
}

Bytes estimate_mapping_faults(const MemoryCounters& previous, const MemoryCounters& current) {
  return clamp_to_zero(current.file + current.shmem - previous.file - previous.shmem) /
         get_fault_around_count(get_page_size());
}

std::optional<MemoryCounters> parse_status(std::string_view text) {
  const size_t offset = text.find("\nVmPeak:");
  if (offset == std::string_view::npos) return std::nullopt;
  text.remove_prefix(offset + 1);
  MemoryCounters counters{.has_rss_breakdown = false};
  while (!text.empty() && !text.starts_with("Threads:")) {
    std::string_view line = consume_until(text, '\n');
    const std::string_view key = consume_until(line, ':');
    if (key == "VmPeak") counters.vm_peak = parse_kib(line);
    if (key == "VmSize") counters.vm_size = parse_kib(line);
    if (key == "VmHWM") counters.vm_hwm = parse_kib(line);
    if (key == "VmRSS" || key == "RssFile") counters.file = parse_kib(line);
    if (key == "RssAnon") counters.anonymous = parse_kib(line);
    if (key == "RssShmem") counters.shmem = parse_kib(line);
    if (key == "VmSwap") counters.swap = parse_kib(line);
    if (key == "HugetlbPages") counters.hugetlb = parse_kib(line);
    counters.has_rss_breakdown |= key == "RssAnon";
  }
  return counters;
}

std::optional<Mapping> parse_mapping(std::string_view line) {
  std::string_view range = consume_word(line);
  if (!range.contains('-')) return std::nullopt;
  const auto begin = parse_field<std::uint64_t>(consume_until(range, '-'), 16);
  consume_word(line);
  Mapping mapping{
      .length = Bytes(static_cast<std::int64_t>(parse_field<std::uint64_t>(range, 16) - begin)),
      .offset = Bytes(parse_field(consume_word(line), 16))};
  std::string_view device = consume_word(line);
  const auto major = parse_field<unsigned>(consume_until(device, ':'), 16);
  mapping.device = makedev(major, parse_field<unsigned>(device, 16));
  mapping.inode = parse_field<ino_t>(consume_word(line));
  mapping.path = trim(line);
  return mapping;
}

void SmapsParser::start_mapping(bool is_shared_memory) {
  const Fields& f = fields_;
  const Bytes non_anonymous = f.rss - f.anonymous;
  // Without Pss_Anon and Pss_Shmem, divide PSS in the same proportions as RSS.
  const double pss_ratio = f.rss > Bytes() ? f.pss / f.rss : 0;
  const Bytes pss_anon = f.pss_anon.value_or(f.anonymous * pss_ratio);
  const Bytes footprint = f.anonymous + (is_shared_memory_ ? Bytes() : f.swap);
  const Bytes pss = pss_anon + f.swap_pss.value_or(footprint - f.anonymous);
  totals_.footprint += footprint;
  totals_.footprint_pss += pss;
  // An exclusive page is in PSS in full, so PSS bounds the exclusive pages that are not anonymous.
  const Bytes max_other_exclusive = f.pss_anon ? clamp_to_zero(f.pss - pss_anon) : non_anonymous;
  // A shared page contributes at most half of its size to PSS.
  totals_.exclusive += std::max({f.exclusive - max_other_exclusive, pss * 2 - footprint, Bytes()});
  if (is_shared_memory_) totals_.shmem += non_anonymous;
  totals_.pss_shmem +=
      f.pss_shmem.value_or(is_shared_memory_ ? non_anonymous * pss_ratio : Bytes());
  totals_.private_hugetlb += f.private_hugetlb;
  totals_.shared_hugetlb += f.shared_hugetlb;
  fields_ = {};
  is_shared_memory_ = is_shared_memory;
}

void SmapsParser::add_field(std::string_view line) {
  const std::string_view key = consume_until(line, ':');
  if (key == "Rss") fields_.rss = parse_kib(line);
  if (key == "Pss") fields_.pss = parse_kib(line);
  if (key == "Pss_Anon") fields_.pss_anon = parse_kib(line);
  if (key == "Pss_Shmem") fields_.pss_shmem = parse_kib(line);
  if (key == "Private_Clean" || key == "Private_Dirty") fields_.exclusive += parse_kib(line);
  if (key == "Anonymous") fields_.anonymous = parse_kib(line);
  if (key == "Swap") fields_.swap = parse_kib(line);
  if (key == "SwapPss") fields_.swap_pss = parse_kib(line);
  if (key == "Private_Hugetlb") fields_.private_hugetlb = parse_kib(line);
  if (key == "Shared_Hugetlb") fields_.shared_hugetlb = parse_kib(line);
}

SmapsTotals SmapsParser::finish_totals() {
  start_mapping(false);
  return totals_;
}

void IoCounters::add_counters(const IoCounters& other, int sign) {
  read += other.read * sign;
  written += other.written * sign;
  written_to_storage += other.written_to_storage * sign;
}

std::optional<IoCounters> parse_io(std::string_view text) {
  const auto read = find_keyed_number(text, "rchar:");
  const auto written = find_keyed_number(text, "wchar:");
  if (!read || !written) return std::nullopt;
  return IoCounters{Bytes(*read), Bytes(*written),
                    Bytes(find_keyed_number(text, "write_bytes:").value_or(0))};
}

}  // namespace jobfit
