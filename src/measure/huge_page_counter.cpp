#include "measure/huge_page_counter.hpp"

#include "base/text.hpp"

namespace jobfit {
namespace {

std::optional<std::int64_t> read_number(const Path& file) {
  return parse_number<std::int64_t>(trim(read_file(file).value_or("")));
}

}  // namespace

HugePageCounter::HugePageCounter(ProcFs& proc, const Path& sysfs_directory)
    : proc_(proc),
      pmd_size_(read_number(sysfs_directory / "hpage_pmd_size").value_or((kMiB * 2).count())) {
  // The smallest anonymous huge page has four base pages. Linux 6.10 added the counters.
  for (Bytes size = get_page_size() * 4; size < pmd_size_; size = size * 2) {
    const Path directory = sysfs_directory / fmt("hugepages-{}kB", size.count() / 1024);
    const auto setting = read_file(directory / "enabled");
    if (setting && !setting->contains("[never]"))
      smaller_sizes_.push_back({size, directory / "stats/anon_fault_alloc"});
  }
}

HugePageAllocations HugePageCounter::read_allocations() {
  HugePageAllocations allocations{
      pmd_size_ * find_keyed_number(proc_.read_text("vmstat"), "thp_fault_alloc").value_or(0), {}};
  for (const auto& [page_size, file] : smaller_sizes_) {
    const Bytes allocated = page_size * read_number(file).value_or(0);
    allocations.total += allocated;
    if (page_size == kFaultAroundSize) allocations.fault_around_sized = allocated;
  }
  return allocations;
}

}  // namespace jobfit
