#include "store/history/ingest_watermark.hpp"

#include "base/text.hpp"

namespace jobfit {
namespace {

// Accounting records a job's end with a delay, especially while its database is down.
constexpr std::chrono::hours kOverlap(6);

std::optional<Timestamp> consume_timestamp(std::string_view& text) {
  return parse_number<std::int64_t>(consume_word(text)).transform([](std::int64_t seconds) {
    return Timestamp(std::chrono::seconds(seconds));
  });
}

Result<> write_range(const Path& file, Timestamp start, Timestamp end) {
  const std::string text =
      fmt("{} {}\n", start.time_since_epoch().count(), end.time_since_epoch().count());
  return replace_file(file, text, 0600, Sync::to_disk);
}

}  // namespace

IngestWatermark::IngestWatermark(const StoreLayout& store, bool current_user_only)
    : file_(store.history() / (current_user_only ? "asked-for-own" : "asked-for-all")) {
  const std::string text = read_file(file_, kKiB).value_or("");
  std::string_view rest = text;
  start_ = consume_timestamp(rest);
  end_ = consume_timestamp(rest);
}

std::optional<Timestamp> IngestWatermark::get_query_start(
    std::optional<Timestamp> requested_start) const {
  if (!start_ || !end_ || (requested_start && requested_start < start_)) return requested_start;
  return std::max(*start_, *end_ - kOverlap);
}

Result<> IngestWatermark::save(Timestamp start, Timestamp end) const {
  return write_range(file_, std::min(start, start_.value_or(start)), end);
}

Result<> IngestWatermark::clear_coverage() const {
  return start_ && end_ ? write_range(file_, std::max(*start_, *end_ - kOverlap), *end_)
                        : Result<>();
}

}  // namespace jobfit
