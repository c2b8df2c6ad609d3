#include "query/result_cache.hpp"

#include <bit>
#include <map>

#include "query/cache_encoding.hpp"

// A file has the query's text, and then each row: its length, and each value after its type's
// index.

namespace jobfit {
namespace {

using namespace cache_encoding;

// Change it when the encoding, or the definition of a stored_* view, changes.
constexpr std::string_view kExtension = ".result1";
constexpr Bytes kMaxFileSize = kMiB * 32;
constexpr size_t kMaxFileCount = 64;

void append_row(std::string& bytes, const SqlRow& row) {
  append_word(bytes, row.size());
  for (const SqlValue& value : row) {
    bytes += static_cast<char>(value.index());
    std::visit(
        [&]<class T>(const T& content) {
          if constexpr (std::same_as<T, std::string>) {
            append_text(bytes, content);
          } else if constexpr (std::same_as<T, bool>) {
            append_word(bytes, content ? 1 : 0);
          } else if constexpr (!std::same_as<T, std::monostate>) {
            append_word(bytes, std::bit_cast<Word>(content));
          }
        },
        value);
  }
}

SqlValue consume_value(std::string_view& bytes) {
  const size_t type_index = static_cast<unsigned char>(bytes.front());
  bytes.remove_prefix(1);
  const auto has_type = [&](const SqlValue& example) { return example.index() == type_index; };
  if (has_type(std::string())) return std::string(consume_text(bytes));
  if (has_type(false)) return consume_number(bytes) != 0;
  if (has_type(std::int64_t{0})) return std::bit_cast<std::int64_t>(consume_number(bytes));
  if (has_type(0.0)) return std::bit_cast<double>(consume_number(bytes));
  if (has_type(Timestamp())) return std::bit_cast<Timestamp>(consume_number(bytes));
  return {};
}

// Returns false, without calling `sink`, if `file` is missing, damaged or for another query.
bool replay_rows(const Path& file, std::string_view sql, const SqlSink& sink) {
  const std::string bytes = read_file(file, kMaxFileSize).value_or("");
  std::string_view rest = bytes;
  if (!consume_checksum(rest) || consume_text(rest) != sql) return false;
  for (SqlRow row; !rest.empty(); sink.on_row(row)) {
    row.resize(consume_number(rest));
    for (SqlValue& value : row) value = consume_value(rest);
  }
  return true;
}

void evict_oldest_results(const Path& directory) {
  std::error_code error;
  std::multimap<std::filesystem::file_time_type, Path, std::greater<>> files;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    if (entry.path().extension() == kExtension)
      files.emplace(entry.last_write_time(error), entry.path());
  }
  for (const Path& file : files | std::views::values | std::views::drop(kMaxFileCount))
    std::filesystem::remove(file, error);
}

}  // namespace

ResultCache::ResultCache(std::unique_ptr<Engine> engine, bool is_enabled)
    : engine_(std::move(engine)), stem_(is_enabled ? engine_->get_cache_stem() : Path()) {
  is_site_wide = engine_->is_site_wide;
}

Result<> ResultCache::query(const std::string& sql, const SqlSink& sink) {
  if (stem_.empty()) return engine_->query(sql, {.on_row = sink.on_row});
  const Path file = fmt("{}-{:x}{}", stem_.native(), compute_checksum(sql), kExtension);
  if (replay_rows(file, sql, sink)) return {};

  std::string body;
  append_text(body, sql);
  const auto is_within_limit = [&] { return Bytes(std::ssize(body)) + kKiB < kMaxFileSize; };
  const auto on_row = [&](SqlRow& row) {
    if (is_within_limit()) append_row(body, row);
    sink.on_row(row);
  };
  const Result<> result = engine_->query(sql, {.on_row = on_row});
  if (result && is_within_limit()) save_result(file, body);
  return result;
}

void ResultCache::save_result(const Path& file, std::string_view body) {
  if (!make_directory(file.parent_path(), 0700) ||
      !replace_file(file, prepend_checksum(body), 0600, Sync::no)) {
    return;
  }
  // A writer that has erased some of these rows may have cleaned the directory already.
  if (std::error_code error; engine_->get_cache_stem() != stem_)
    std::filesystem::remove(file, error);
  evict_oldest_results(file.parent_path());
}

}  // namespace jobfit
