#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"
#include "model/measurement.hpp"

namespace jobfit {

// The format of a record, which docs/records.md describes. Adding a field does not change it.
inline constexpr int kRecordVersion = 1;

std::string encode_record(const Measurement& measurement);

// Fails if the record's version is newer than kRecordVersion.
Result<Measurement> decode_record(std::string_view text);

}  // namespace jobfit
