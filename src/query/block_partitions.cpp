#include "query/block_partitions.hpp"

#include "store/checksum.hpp"
#include "store/history/totals_files.hpp"

namespace jobfit {
namespace {

struct Block {
  Partition partition;
  KeyRange keys{INT64_MAX, INT64_MIN};

  void add_rows(std::int64_t row_count, KeyRange key_range, std::optional<Timestamp> last_time) {
    partition.row_count += row_count;
    partition.last_time = std::max(partition.last_time, last_time);
    keys = {std::min(keys.first, key_range.first), std::max(keys.last, key_range.last)};
  }

  void add_file(const parquet::Reader& file) {
    for (size_t group = 0; group < file.groups().size(); ++group) {
      const auto range = file.get_range(group, "job_key").value_or(parquet::Range());
      const auto last_time = file.get_range(group, "last_seen").transform([](parquet::Range times) {
        return Timestamp(std::chrono::seconds(times.max));
      });
      add_rows(file.groups()[group].row_count, {range.min, range.max}, last_time);
    }
  }
};

template <class Row>
std::uint64_t compute_row_checksum(const Row& row, std::uint64_t seed) {
  std::string bytes;
  Codec<Row>::pack(row, bytes);
  return compute_checksum(bytes, seed);
}

}  // namespace

std::vector<Partition> list_block_partitions(const BlockFiles& jobs, const Overlay& overlay,
                                             const Path& cache_directory) {
  std::map<int, Block> blocks;
  for (const auto& [index, file] : jobs) {
    blocks[index].add_file(*file);
    if (const std::string version = get_block_version(index, file->fd());
        !cache_directory.empty() && !version.empty()) {
      blocks[index].partition.cache_stem = cache_directory / version;
    }
  }
  for (const auto& [key, rows] : overlay) {
    Block& block = blocks[get_block_index(key)];
    for (const JobRow& row : rows.jobs) {
      block.add_rows(1, {key, key}, row.last_seen);
      block.partition.overlay_checksum =
          compute_row_checksum(row, block.partition.overlay_checksum);
    }
  }

  // Key ranges overlap only after job IDs have exceeded 256 million.
  std::vector<Block> sorted(std::from_range, blocks | std::views::values);
  std::ranges::sort(sorted, {}, [](const Block& block) { return block.keys.first; });
  std::vector<Partition> partitions;
  for (std::optional<JobKey> previous_key; Block& block : sorted) {
    if (previous_key >= block.keys.first) return {Partition()};
    previous_key = block.keys.last;
    block.partition.condition = fmt("job_key BETWEEN {} AND {}", block.keys.first, block.keys.last);
    partitions.push_back(std::move(block.partition));
  }
  return partitions;
}

std::string compute_snapshot_version(std::span<const parquet::Reader* const> files,
                                     const Overlay& overlay) {
  std::uint64_t checksum = 0;
  for (const parquet::Reader* file : files) {
    const std::string version = get_block_version(0, file->fd());
    if (version.empty()) return {};
    checksum = compute_checksum(version, checksum);
  }
  for (const KeyRows& rows : overlay | std::views::values) {
    for (const JobRow& row : rows.jobs) checksum = compute_row_checksum(row, checksum);
    for (const MeasurementRow& row : rows.measurements)
      checksum = compute_row_checksum(row, checksum);
  }
  return fmt("snapshot-{:x}", checksum);
}

}  // namespace jobfit
