#pragma once

#include "base/json.hpp"
#include "model/measurement.hpp"

namespace jobfit {

// Returns the record as a JSON object, to which the caller can add fields.
Json serialize_record(const Measurement& measurement);
Json serialize_stages(const Measurement& measurement);

}  // namespace jobfit
