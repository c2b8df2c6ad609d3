#include "render/time_zone_name.hpp"

#include "base/file.hpp"
#include "base/host.hpp"
#include "base/local_time.hpp"
#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

// std::chrono::current_zone ignores $TZ. A POSIX rule such as "CET-1CEST,M3.5.0" gives no name.
std::string find_time_zone_name() {
  const std::string setting = get_environment_variable("TZ").value_or("/etc/localtime");
  std::string_view name = setting;
  consume_prefix(name, ":");
  std::error_code ignored;
  const Path target = name.starts_with('/') ? std::filesystem::read_symlink(name, ignored) : Path();
  if (!target.empty()) name = target.native();
  if (name.starts_with('/') || !target.empty()) name = get_text_after(name, "zoneinfo/");
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("/_+-").contains(static_cast<char>(c));
  };
  return std::ranges::all_of(name, is_allowed) ? std::string(name) : "";
}

}  // namespace

std::string describe_local_time_zone() {
  using namespace std::chrono;
  const auto offset = duration_cast<minutes>(TimeZone().get_utc_offset(floor<seconds>(now())));
  return fmt("{} {}{:02}:{:02}", find_time_zone_name(), offset < 0min ? '-' : '+',
             abs(offset).count() / 60, abs(offset).count() % 60);
}

}  // namespace jobfit
