#pragma once

#include <optional>

#include "base/bytes.hpp"

namespace jobfit::lsf {

// What a record shows about the size of a reservation whose site is unknown.
struct UnitEvidence {
  std::optional<Bytes> limit;  // As printed, with its unit.
  std::optional<Bytes> peak;   // For each unit of the reservation's scope.
  bool was_killed = false;     // For memory, or with the exit code of such a kill.
};

// The size that rusage[mem=`number`] stands for, or absent if more than one unit fits `evidence`.
std::optional<Bytes> infer_reservation_size(double number, const UnitEvidence& evidence);

}  // namespace jobfit::lsf
