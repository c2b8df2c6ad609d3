#pragma once

// Serializes the rows of rows.hpp for Parquet and for ExternalSorter.

#include "store/history/rows.hpp"
#include "store/parquet/column.hpp"
#include "store/parquet/reader.hpp"

namespace jobfit {

namespace parquet {
class Writer;
}

// The parameter of each template is JobRow or MeasurementRow.
template <class Row>
struct Codec {
  static const parquet::Schema& get_schema();
  static void append(parquet::Writer& writer, const Row& row);

  // A binary encoding that only this process reads back. Equal rows give equal bytes.
  static void pack(const Row& row, std::string& bytes);
  static void unpack(std::string_view bytes, Row& row);
  static bool equal(const Row& a, const Row& b);

  // Replaces invalid UTF-8 in the text fields of `row`.
  static void sanitize(Row& row);
};

// Replaces invalid UTF-8 in the stored text fields of `record`.
void sanitize_record(JobRecord& record);

// The bytes of Codec<JobRow>::pack for a reported row with `record` and `key`. Building that row
// would cost more than packing it.
void pack_record(const JobRecord& record, JobKey key, std::string& bytes);

// One row group, decoded.
template <class Row>
class DecodedRows {
 public:
  static Result<DecodedRows> load(const parquet::Reader& file, size_t group);

  size_t size() const { return size_; }
  JobKey get_key(size_t index) const { return columns_.front().get_number(index).value_or(0); }
  void read(size_t index, Row& row) const;

 private:
  size_t size_ = 0;
  std::vector<parquet::Column> columns_;
};

}  // namespace jobfit
