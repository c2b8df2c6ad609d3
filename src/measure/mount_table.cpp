#include "measure/mount_table.hpp"

#include <sys/sysmacros.h>

#include "base/text.hpp"

namespace jobfit {

MountTable::MountTable(std::string_view mountinfo) {
  for (const std::string_view line : split(mountinfo, '\n')) {
    const auto fields = split_words(line);
    const auto separator = std::ranges::find(fields, std::string_view("-"));
    if (separator - fields.begin() < 6 || fields.end() - separator < 3) continue;
    std::string_view device = fields[2];
    const auto major = parse_number<unsigned>(consume_until(device, ':')).value_or(0);
    mounts_.emplace_back(makedev(major, parse_number<unsigned>(device).value_or(0)),
                         std::string(fields[3]), std::string(fields[4]), std::string(separator[1]),
                         std::string(fields.back()));
  }
}

bool MountTable::is_memory_backed(std::string_view path) const {
  if (path.starts_with("/memfd:")) return true;
  const Mount* longest_match = nullptr;
  for (const Mount& mount : mounts_) {
    const size_t length = mount.point.size();
    const bool is_prefix = path.starts_with(mount.point) &&
                           (length == 1 || path.size() == length || path[length] == '/');
    if (is_prefix && (longest_match == nullptr || length >= longest_match->point.size()))
      longest_match = &mount;
  }
  return longest_match != nullptr && longest_match->type == "tmpfs";
}

bool MountTable::is_shared_memory(const Mapping& mapping) const {
  for (const char* prefix : {"/dev/zero (deleted)", "/SYSV", "/memfd:", "[anon_shmem:"}) {
    if (mapping.path.starts_with(prefix)) return true;
  }
  return std::ranges::any_of(mounts_, [&](const Mount& mount) {
    return mount.device == mapping.device && mount.type == "tmpfs";
  });
}

}  // namespace jobfit
