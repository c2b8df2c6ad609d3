#include "query/report/daily_totals.hpp"

#include <bit>
#include <map>

#include "base/local_time.hpp"
#include "base/text.hpp"
#include "query/cache_encoding.hpp"

// The encoded form, in cache_encoding, is the header
// and each series. A cell is a word with its day and a mask, then the nonzero words of UsageTotals.

namespace jobfit {
namespace {

using namespace cache_encoding;

using UsageWords = std::array<Word, sizeof(UsageTotals) / sizeof(Word)>;

// Increment it when the encoding, or the meaning of a member of UsageTotals, changes.
constexpr int kFormatVersion = 1;
constexpr size_t kMaxCellCount = 1'500'000;
constexpr int kMaskBits = 40;
static_assert(std::tuple_size_v<UsageWords> <= kMaskBits);

// An absent `period` is encoded as an empty one.
void append_period(std::string& bytes, std::optional<Period> period) {
  append_word(bytes, std::bit_cast<Word>(period.value_or(Period()).since));
  append_word(bytes, std::bit_cast<Word>(period.value_or(Period()).until));
}

std::optional<Period> consume_period(std::string_view& bytes) {
  const Period period{std::bit_cast<Timestamp>(consume_number(bytes)),
                      std::bit_cast<Timestamp>(consume_number(bytes))};
  return period.since < period.until ? std::optional(period) : std::nullopt;
}

void append_cell(std::string& bytes, size_t day_index, const UsageTotals& usage) {
  const auto words = std::bit_cast<UsageWords>(usage);
  Word header = Word{day_index} << kMaskBits;
  for (size_t index = 0; index < words.size(); ++index) header |= Word{words[index] != 0} << index;
  append_word(bytes, header);
  for (const Word word : words) {
    if (word != 0) append_word(bytes, word);
  }
}

UsageTotals consume_usage(std::string_view& bytes, Word mask) {
  UsageWords words{};
  for (; mask != 0; mask &= mask - 1) words[std::countr_zero(mask)] = consume_number(bytes);
  return std::bit_cast<UsageTotals>(words);
}

Result<std::vector<Timestamp>> compute_day_edges(std::optional<Period> span) {
  if (!span) return {};
  return compute_period_edges(span->since, span->until, Step::day, TimeZone());
}

// Everything besides the stored rows on which the totals depend.
std::string make_signature(const Engine& engine, const Partition& partition,
                           std::span<const Timestamp> day_edges) {
  Word edges_checksum = 0;
  for (const Timestamp edge : day_edges)
    edges_checksum = compute_checksum({}, edges_checksum ^ std::bit_cast<Word>(edge)) * 31;
  return fmt("{} {} {} {} {}", kFormatVersion, sizeof(UsageTotals), engine.is_site_wide,
             partition.overlay_checksum, edges_checksum);
}

// Collects the subtotals of a partition.
class SeriesEncoder {
 public:
  SeriesEncoder(std::span<const GroupSpan> spans, std::span<const Timestamp> day_edges)
      : day_edges_(day_edges) {
    for (const GroupSpan& span : spans) find_series(span.keys).span = span.period;
  }

  bool is_complete() const { return cell_count_ <= kMaxCellCount; }

  void add(const Subtotal& subtotal) {
    if (!is_complete()) return;
    const size_t day_index =
        subtotal.start ? std::ranges::upper_bound(day_edges_, *subtotal.start) - day_edges_.begin()
                       : 0;
    const auto [cell, is_new] = find_series(subtotal.keys).cells.try_emplace(day_index);
    cell->second.add(subtotal.usage);
    cell_count_ += is_new ? 1 : 0;
  }

  void append_to(std::string& bytes) const {
    for (const PendingSeries& series : series_ | std::views::values) {
      append_word(bytes, series.keys.size());
      for (const std::string& key : series.keys) append_text(bytes, key);
      append_period(bytes, series.span);
      std::string cells;
      for (const auto& [day_index, usage] : series.cells) append_cell(cells, day_index, usage);
      append_text(bytes, cells);
    }
  }

 private:
  struct PendingSeries {
    std::vector<std::string> keys;
    std::optional<Period> span;
    std::map<size_t, UsageTotals> cells;  // By index into the targets of for_each_period.
  };

  PendingSeries& find_series(const std::vector<std::string>& keys) {
    const auto [entry, is_new] = series_.try_emplace(join(keys, std::string_view("\0", 1)));
    if (is_new) entry->second.keys = keys;
    return entry->second;
  }

  std::span<const Timestamp> day_edges_;
  std::unordered_map<std::string, PendingSeries> series_;
  size_t cell_count_ = 0;
};

}  // namespace

Result<DailyTotals> DailyTotals::query(Engine& engine, const Partition& partition,
                                       std::span<const std::string> columns) {
  const auto spans = query_group_spans(engine, columns, {}, partition.condition);
  if (!spans) return propagate_error(spans);
  std::optional<Period> total_span;
  Seconds max_run_time{};
  for (const GroupSpan& span : *spans) {
    total_span = merge_periods(total_span, span.period);
    max_run_time = std::max(max_run_time, span.max_run_time);
  }
  const auto day_edges = compute_day_edges(total_span);
  if (!day_edges) return propagate_error(day_edges);
  SeriesEncoder encoder(*spans, *day_edges);
  const auto added =
      for_each_subtotal(engine, {}, columns, *day_edges,
                        std::bind_front(&SeriesEncoder::add, &encoder), partition.condition);
  if (!added) return propagate_error(added);

  std::string body;
  append_period(body, total_span);
  append_text(body, make_signature(engine, partition, *day_edges));
  append_word(body, std::bit_cast<Word>(max_run_time));
  append_word(body, encoder.is_complete() ? 1 : 0);
  if (encoder.is_complete()) encoder.append_to(body);
  if (auto totals = decode(prepend_checksum(body), engine, partition)) return std::move(*totals);
  return make_error("the time zone changed while the daily totals were computed");
}

std::optional<DailyTotals> DailyTotals::decode(std::string bytes, const Engine& engine,
                                               const Partition& partition) {
  DailyTotals totals;
  totals.bytes_ = std::make_shared<const std::string>(std::move(bytes));
  std::string_view rest = *totals.bytes_;
  if (!consume_checksum(rest)) return std::nullopt;
  auto day_edges = compute_day_edges(consume_period(rest));
  if (!day_edges || consume_text(rest) != make_signature(engine, partition, *day_edges))
    return std::nullopt;
  totals.day_edges_ = std::move(*day_edges);
  totals.max_run_time_ = std::bit_cast<Seconds>(consume_number(rest));
  totals.is_complete_ = consume_number(rest) != 0;
  while (!rest.empty()) {
    Series& series = totals.series_.emplace_back();
    series.keys.resize(consume_number(rest));
    for (std::string& key : series.keys) key = consume_text(rest);
    series.span = consume_period(rest);
    series.cells = consume_text(rest);
  }
  return totals;
}

void DailyTotals::for_each_period(const Series& series, std::span<const DayTarget> targets,
                                  Subtotal& subtotal,
                                  std::function_ref<void(const Subtotal&)> on_subtotal) {
  const DayTarget* current = nullptr;
  for (std::string_view rest = series.cells; !rest.empty();) {
    const Word header = consume_number(rest);
    const Word mask = header & ((Word{1} << kMaskBits) - 1);
    const DayTarget& target = targets[header >> kMaskBits];
    if (!target.is_selected) {
      rest.remove_prefix(std::popcount(mask) * sizeof(Word));
    } else if (current != nullptr && *current == target) {
      subtotal.usage.add(consume_usage(rest, mask));
    } else {
      if (std::exchange(current, &target) != nullptr) on_subtotal(subtotal);
      subtotal.start = target.period_start;
      subtotal.usage = consume_usage(rest, mask);
    }
  }
  if (current != nullptr) on_subtotal(subtotal);
}

}  // namespace jobfit
