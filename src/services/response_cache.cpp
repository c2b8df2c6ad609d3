#include "services/response_cache.hpp"

#include "base/file.hpp"
#include "base/host.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kSuccessHeader = "ok\n";
constexpr std::string_view kErrorHeader = "error\n";
constexpr Seconds kRetention = std::chrono::days(1);

std::optional<Seconds> get_file_age(const Path& file) {
  std::error_code error;
  const auto modified_at = last_write_time(file, error);
  if (error) return std::nullopt;
  // A file server's clock may be ahead.
  return std::chrono::abs(std::filesystem::file_time_type::clock::now() - modified_at);
}

void remove_expired_entries(const Path& directory) {
  std::ignore = for_each_file(directory, [](const Path& file) {
    if (std::error_code ignored; get_file_age(file) > kRetention) remove(file, ignored);
  });
}

Result<std::string> decode_entry(std::string_view entry) {
  if (entry.starts_with(kSuccessHeader)) return std::string(entry.substr(kSuccessHeader.size()));
  consume_until(entry, '\n');
  return make_error("{}", entry);
}

}  // namespace

Result<std::string> get_cached_response(std::string_view key, Seconds max_age,
                                        std::function_ref<Result<std::string>()> query) {
  const auto cache_directory = get_xdg_directory(XdgDirectory::cache);
  if (!cache_directory) return query();
  const Path directory = *cache_directory / "responses";
  // Clusters that share a home directory have overlapping job ids, but distinct host names.
  const Path file =
      directory / fmt("{:016x}", std::hash<std::string>()(fmt("{} {}", get_host_name(), key)));
  const auto previous = read_file(file, kMiB);
  if (previous && get_file_age(file).value_or(max_age) < max_age) return decode_entry(*previous);

  if (!previous) {
    std::ignore = make_directory(directory, 0700);
    remove_expired_entries(directory);
  }
  // Renewing the entry first also rate-limits the queries to a scheduler that does not respond.
  std::ignore = replace_file(
      file, previous.value_or(fmt("{}the scheduler has not responded yet", kErrorHeader)), 0600,
      Sync::no);
  Result<std::string> response = query();
  std::ignore = replace_file(file,
                             response ? fmt("{}{}", kSuccessHeader, *response)
                                      : fmt("{}{}", kErrorHeader, response.error().message),
                             0600, Sync::no);
  return response;
}

}  // namespace jobfit
