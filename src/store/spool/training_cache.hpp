#pragma once

#include <vector>

#include "analysis/predict/training_example.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {

inline constexpr std::string_view kTrainingCacheName = ".lessons";

// Training examples from the finished jobs in `spool`, so that predictions need no ingest. Results
// are cached in the spool directory. One call reads at most `max_job_count` uncached jobs.
std::vector<predict::TrainingExample> load_spooled_examples(const Spool& spool,
                                                            size_t max_job_count);

}  // namespace jobfit
