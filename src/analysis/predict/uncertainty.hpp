#pragma once

// Evidence that the jobs which have ended are not representative of the next one.

#include "analysis/predict/recent_runs.hpp"
#include "analysis/predict/tuning.hpp"

namespace jobfit::predict {

// The most by which a recent run exceeded all the runs that had completed before it
// started, beyond the growth of its input if `job` has an input size. At least 0.
LogValue compute_max_misprediction(const JobFeatures& job, const RecentRuns& recent_runs,
                                   const NeighborsByTier& neighbors);

// The probability that `job` has other data than `runs` (newest first), and so is unlike them. It
// grows with the input's size beyond theirs or, without a size, as the runs form fewer bursts.
double compute_novelty(const JobFeatures& job, std::span<const TrainingExample* const> runs,
                       const Tuning& tuning);

// The fraction of the similar jobs, ended or running, that have run far longer than any that ended.
double compute_overdue_fraction(std::span<const RunningSibling> siblings,
                                const NeighborsByTier& neighbors);

}  // namespace jobfit::predict
