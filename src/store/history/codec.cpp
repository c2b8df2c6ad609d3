#include "store/history/codec.hpp"

#include <climits>
#include <cstring>

#include "store/history/advice_row.hpp"
#include "store/history/column_conversion.hpp"
#include "store/parquet/wire.hpp"
#include "store/parquet/writer.hpp"

namespace jobfit {

namespace {

using PresenceMask = std::array<std::uint64_t, 2>;  // One bit per field.

// Assigning {} to an optional builds one on the stack and copies it, which stalls the processor.
template <class Field>
void clear_field(Field& field) {
  if constexpr (requires { field.reset(); }) {
    field.reset();
  } else if constexpr (requires { field.clear(); }) {
    field.clear();
  } else {
    field = {};
  }
}

// A packed row has the number of an enumerator, where Parquet has its name.
template <class Field>
concept EnumField = NamedEnum<Field> || requires(Field field) {
  { auto(*field) } -> NamedEnum;
};

template <class Field>
concept PackedText = stored::Text<Field> && !EnumField<Field>;

char get_enum_number(NamedEnum auto field) { return static_cast<char>(field); }
template <NamedEnum Enum>
char get_enum_number(const std::optional<Enum>& field) {
  return get_enum_number(*field);
}

template <NamedEnum Enum>
void set_enum(Enum& field, char number) {
  field = static_cast<Enum>(number);
}
template <NamedEnum Enum>
void set_enum(std::optional<Enum>& field, char number) {
  set_enum(field.emplace(), number);
}

// Unlike consume_varint, it does not check bounds.
std::uint64_t read_varint(const char*& cursor) {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const std::uint64_t byte = static_cast<std::uint8_t>(*cursor++);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
}

// The layout is a PresenceMask, followed by the values of the present fields. `row` has the members
// of Row.
template <class Row>
[[gnu::flatten]] void pack_fields(const auto& row, std::string& bytes) {
  size_t max_size = sizeof(PresenceMask);
  const auto add_size = [&]<class Field>(FieldInfo, const Field& field) {
    max_size += parquet::kMaxVarintSize;
    if constexpr (PackedText<Field>) {
      if (stored::has_value(field)) max_size += stored::to_value(field).size();
    }
  };
  Row::for_each_column(add_size, row);
  bytes.resize_and_overwrite(max_size, [&](char* begin, size_t) {
    PresenceMask mask{};
    size_t field_count = 0;
    char* cursor = begin + sizeof mask;
    const auto write_field = [&]<class Field>(FieldInfo, const Field& field) {
      const size_t index = field_count++;
      if (!stored::has_value(field)) return;
      mask[index / 64] |= std::uint64_t{1} << index % 64;
      if constexpr (EnumField<Field>) {
        *cursor++ = get_enum_number(field);
      } else if constexpr (PackedText<Field>) {
        const auto text = stored::to_value(field);
        cursor = std::ranges::copy(text, parquet::write_varint(cursor, text.size())).out;
      } else {
        cursor = parquet::write_varint(cursor, stored::to_value(field));
      }
    };
    Row::for_each_column(write_field, row);
    std::memcpy(begin, &mask, sizeof mask);
    return cursor - begin;
  });
}

constexpr auto kSanitizeField = []<class Field>(FieldInfo, Field& field) {
  if constexpr (std::same_as<Field, std::string>) {
    if (std::ranges::any_of(field, [](unsigned char c) { return c >= 0x80; }))
      stored::sanitize_utf8(field);
  }
};

}  // namespace

template <class Row>
const parquet::Schema& Codec<Row>::get_schema() {
  static const parquet::Schema kSchema = [] {
    parquet::Schema schema;
    const auto add_column = [&]<class Field>(FieldInfo info, const Field&) {
      using enum parquet::Type;
      schema.emplace_back(info.column, stored::Text<Field> ? text : number,
                          info.cardinality == Cardinality::low ? parquet::Encoding::dictionary
                                                               : parquet::Encoding::direct);
    };
    const Row empty_row;
    Row::for_each_column(add_column, empty_row);
    if (schema.size() > sizeof(PresenceMask) * CHAR_BIT) throw std::logic_error("too many columns");
    return schema;
  }();
  return kSchema;
}

// These functions run for every field of every job, so each is flattened into straight-line code.

template <class Row>
[[gnu::flatten]] void Codec<Row>::append(parquet::Writer& writer, const Row& row) {
  parquet::ColumnBatch* column = writer.columns().data();
  const size_t row_index = writer.pending_row_count();
  const auto write_field = [&](FieldInfo, const auto& field) {
    if (stored::has_value(field)) column->set(row_index, stored::to_value(field));
    ++column;
  };
  Row::for_each_column(write_field, row);
  writer.end_row();
}

template <class Row>
void Codec<Row>::pack(const Row& row, std::string& bytes) {
  pack_fields<Row>(row, bytes);
}

void pack_record(const JobRecord& record, JobKey key, std::string& bytes) {
  static const DerivedFields kUnderived;
  const struct {
    const JobAttempt& job;
    const Evidence& evidence;
    JobKey key;
    std::optional<Timestamp> last_seen;
    bool is_reported = true;
    bool is_from_note = false;
    bool has_noted_peak = false;
    const DerivedFields& derived = kUnderived;
  } row{record.job, record.evidence, key};
  pack_fields<JobRow>(row, bytes);
}

template <class Row>
[[gnu::flatten]] void Codec<Row>::unpack(std::string_view bytes, Row& row) {
  const auto mask = parquet::consume_fixed<PresenceMask>(bytes);
  const char* cursor = bytes.begin();
  size_t field_count = 0;
  const auto read_field = [&]<class Field>(FieldInfo, Field& field) {
    const size_t index = field_count++;
    if ((mask[index / 64] >> index % 64 & 1) == 0) {
      clear_field(field);
    } else if constexpr (EnumField<Field>) {
      set_enum(field, *cursor++);
    } else if constexpr (PackedText<Field>) {
      const size_t size = read_varint(cursor);
      stored::set_field(field, std::string_view(cursor, size));
      cursor += size;
    } else {
      stored::set_field(field, static_cast<std::int64_t>(read_varint(cursor)));
    }
  };
  Row::for_each_column(read_field, row);
}

template <class Row>
bool Codec<Row>::equal(const Row& a, const Row& b) {
  bool is_equal = true;
  const auto compare = [&](FieldInfo, const auto& x, const auto& y) {
    is_equal = is_equal && stored::has_value(x) == stored::has_value(y) &&
               (!stored::has_value(x) || stored::to_value(x) == stored::to_value(y));
  };
  Row::for_each_column(compare, a, b);
  return is_equal;
}

template <class Row>
void Codec<Row>::sanitize(Row& row) {
  Row::for_each_column(kSanitizeField, row);
}

[[gnu::flatten]] void sanitize_record(JobRecord& record) {
  for_each_job_field(kSanitizeField, record.job);
  for_each_evidence_field(kSanitizeField, record.evidence);
}

template <class Row>
Result<DecodedRows<Row>> DecodedRows<Row>::load(const parquet::Reader& file, size_t group) {
  DecodedRows rows;
  rows.size_ = file.groups()[group].row_count;
  for (const parquet::ColumnSpec& spec : Codec<Row>::get_schema()) {
    auto column = file.read_column(group, spec.name, spec.type);
    if (!column) return propagate_error(column);
    rows.columns_.push_back(std::move(*column));
  }
  return rows;
}

template <class Row>
[[gnu::flatten]] void DecodedRows<Row>::read(size_t index, Row& row) const {
  auto column = columns_.begin();
  const auto read_field = [&]<class Field>(FieldInfo, Field& field) {
    if constexpr (stored::Text<Field>) {
      stored::set_field(field, column->get_text(index));
    } else if (const auto number = column->get_number(index)) {
      stored::set_field(field, *number);
    } else {
      clear_field(field);
    }
    ++column;
  };
  Row::for_each_column(read_field, row);
}

template struct Codec<JobRow>;
template struct Codec<MeasurementRow>;
template struct Codec<AdviceRow>;
template class DecodedRows<AdviceRow>;
template class DecodedRows<JobRow>;
template class DecodedRows<MeasurementRow>;

}  // namespace jobfit
