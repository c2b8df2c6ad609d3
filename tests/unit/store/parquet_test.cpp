#include <fcntl.h>
#include <gmock/gmock.h>

#include <random>

#include "store/parquet/encoding.hpp"
#include "store/parquet/reader.hpp"
#include "store/parquet/writer.hpp"
#include "support/temporary_directory.hpp"

namespace jobfit::parquet {
namespace {

using Numbers = std::vector<std::int64_t>;

TEST(Encoding, DeltasRoundTripAtEveryWidthAndLength) {
  std::mt19937_64 random(1);
  for (int width = 1; width <= 64; ++width) {
    for (const size_t count : {0, 1, 2, 33, 129, 130, 700}) {
      Numbers values(count);
      for (auto& value : values) value = static_cast<std::int64_t>(random() >> (64 - width));
      std::string bytes;
      encode_deltas(bytes, values);
      std::string_view rest = bytes;
      Numbers decoded(count);
      decode_deltas(rest, decoded);
      ASSERT_EQ(decoded, values) << width;
      ASSERT_TRUE(rest.empty());
    }
  }
}

TEST(Encoding, BitPackingMatchesSpecificationExample) {
  std::string bytes;
  encode_hybrid(bytes, Numbers{0, 1, 2, 3, 4, 5, 6, 7}, 3);
  EXPECT_EQ(bytes, "\x03\x88\xc6\xfa");
}

struct Sample {
  std::vector<std::optional<std::int64_t>> numbers;
  std::vector<std::string> texts;
  bool operator==(const Sample&) const = default;
};

Sample make_random_sample(std::mt19937_64& random, size_t row_count) {
  const size_t null_quarters = random() % 5;
  const unsigned distinct_count = 1U << (random() % 12);
  Sample sample;
  while (sample.numbers.size() < row_count) {
    const bool has_value = random() % 4 >= null_quarters;
    const auto value = static_cast<std::int64_t>(random() % distinct_count) * 1'000'003 - 5;
    sample.numbers.push_back(has_value ? std::optional(value) : std::nullopt);
    sample.texts.push_back(has_value ? std::to_string(value) : "");
  }
  return sample;
}

void write_columns(const Path& path, const Sample& sample, Encoding encoding) {
  const Fd file = *open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  Writer writer(file.get(), path, {{"n", Type::number, encoding}, {"t", Type::text, encoding}});
  for (size_t row = 0; row < sample.numbers.size(); ++row) {
    if (sample.numbers[row]) writer.columns()[0].set(row, *sample.numbers[row]);
    if (sample.numbers[row]) writer.columns()[1].set(row, sample.texts[row]);
    writer.end_row();
  }
  ASSERT_TRUE(writer.finish());
}

Result<Sample> read_columns(const Path& path) {
  const auto reader = Reader::open(*open_file(path, O_RDONLY), path);
  if (!reader) return propagate_error(reader);
  if (reader->groups().empty()) return make_error("no rows");
  const auto numbers = reader->read_column(0, "n", Type::number);
  const auto texts = reader->read_column(0, "t", Type::text);
  if (!numbers || !texts) return numbers ? propagate_error(texts) : propagate_error(numbers);
  Sample sample;
  for (int row = 0; row < reader->groups()[0].row_count; ++row) {
    sample.numbers.push_back(numbers->get_number(row));
    sample.texts.emplace_back(texts->get_text(row));
  }
  return sample;
}

TEST(Parquet, RandomColumnsRoundTrip) {
  const TemporaryDirectory directory;
  std::mt19937_64 random(2);
  for (int iteration = 0; iteration < 200; ++iteration) {
    const Sample sample = make_random_sample(random, 1 + random() % (iteration % 2 == 0 ? 9 : 900));
    write_columns(directory.path() / "f", sample,
                  iteration % 4 < 2 ? Encoding::direct : Encoding::dictionary);
    ASSERT_EQ(read_columns(directory.path() / "f").value(), sample) << iteration;
  }
}

TEST(Parquet, ColumnsOfSeveralBatchesRoundTrip) {
  const TemporaryDirectory directory;
  std::mt19937_64 random(3);
  for (int iteration = 0; iteration < 12; ++iteration) {
    // The first batches have neither a null nor a second value.
    const size_t constant_count = random() % 15'000;
    Sample sample;
    sample.numbers.assign(constant_count, 7);
    sample.texts.assign(constant_count, "seven");
    const Sample rest = make_random_sample(random, 1 + random() % 15'000);
    sample.numbers.append_range(rest.numbers);
    sample.texts.append_range(rest.texts);
    write_columns(directory.path() / "f", sample,
                  iteration % 3 == 0 ? Encoding::direct : Encoding::dictionary);
    ASSERT_TRUE(read_columns(directory.path() / "f").value() == sample) << iteration;
  }
}

TEST(Parquet, FinishReturnsWriteErrorOfEarlierRowGroup) {
  const Fd file = *open_file("/dev/full", O_WRONLY);
  Writer writer(file.get(), "full", {{"n", Type::number}});
  for (int row = 0; row < 20'000; ++row) {
    writer.columns()[0].set(row, row);
    writer.end_row();
  }
  std::ignore = writer.end_group();
  EXPECT_THAT(writer.finish().error().message, testing::HasSubstr("No space left"));
}

TEST(Parquet, RejectsTruncatedFileAndNeverMisreadsFlippedBit) {
  const TemporaryDirectory directory;
  const Sample sample{{7, std::nullopt, 9, 7}, {"seven", "", "nine", "seven"}};
  write_columns(directory.path() / "f", sample, Encoding::dictionary);
  const std::string encoded = *read_file(directory.path() / "f");
  for (size_t offset = 0; offset < encoded.size(); ++offset) {
    const auto truncated = read_columns(directory.write_file("cut", encoded.substr(0, offset)));
    ASSERT_FALSE(truncated);
    EXPECT_THAT(truncated.error().message, testing::HasSubstr("is damaged"));
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = encoded;
      flipped[offset] = static_cast<char>(flipped[offset] ^ (1 << bit));
      const Path file = directory.write_file(fmt("flipped-{}-{}", offset, bit), flipped);
      EXPECT_EQ(read_columns(file).value_or(sample), sample) << file;
    }
  }
}

}  // namespace
}  // namespace jobfit::parquet
