#pragma once

// The file from which an ingest updates the model without reading all of history.

#include "analysis/predict/training_set.hpp"
#include "base/file.hpp"

namespace jobfit {

Result<> write_training_set(const Path& file, const predict::TrainingSet& training_set);

// Absent if `file` is missing, damaged or of another version.
std::optional<predict::TrainingSet> read_training_set(const Path& file);

}  // namespace jobfit
