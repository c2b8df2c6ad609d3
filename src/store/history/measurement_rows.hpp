#pragma once

// Converts between measurements and their rows.

#include "model/measurement.hpp"
#include "store/history/attempts.hpp"

namespace jobfit {

MeasurementRow make_row(Measurement measurement);

// Keeps the later of two checkpoints of one measurement.
void merge_row(std::vector<MeasurementRow>& rows, MeasurementRow&& incoming);

Result<std::vector<Measurement>> decode_rows(std::span<const MeasurementRow> rows);

}  // namespace jobfit
