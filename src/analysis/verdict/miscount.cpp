#include "analysis/verdict/miscount.hpp"

#include "base/text.hpp"

namespace jobfit {
namespace {

// Itemizes the difference between `reported` and the measured peak.
std::string describe_gap(const Measurement& measurement, Bytes counted, Bytes reported,
                         bool is_address_space) {
  const Bytes gap = std::min(counted, reported) - measurement.peak.value;
  const Bytes resident_gap =
      std::min(gap, clamp_to_zero(measurement.maximums.rss_sum - measurement.peak.value));
  const Bytes cache = std::min(resident_gap, measurement.maximums.cache);
  std::vector<std::string> parts;
  const auto add_part = [&](Bytes size, std::string_view description) {
    if (size > reported / 50) parts.push_back(fmt("{} {}", size, description));
  };
  add_part(resident_gap - cache,
           fmt("of shared memory that was counted again for each of {}",
               format_count(measurement.max_process_count, "process", "processes")));
  add_part(is_address_space ? cache : cache + gap - resident_gap, "of file cache");
  add_part(is_address_space ? gap - resident_gap : Bytes(),
           "of address space that was reserved and never used");
  add_part(reported - counted, "that the last sample did not see");
  return fmt("The scheduler counted {} more than the job needed: {}.",
             reported - measurement.peak.value, join(parts, ", and "));
}

void check_measurement(const TerminationContext& context, Bytes limit,
                       Classification& classification) {
  const Measurement& measurement = *context.measurement;
  const Bytes peak = measurement.peak.value;
  const MemoryUsage& max_usage = measurement.maximums;
  const Bytes counted = classification.is_address_space_kill
                            ? max_usage.address_space
                            : std::max(max_usage.rss_sum, peak + max_usage.cache);
  const Bytes reported = std::max(context.get_reported_peak().value_or(counted), limit);
  // A measurement that missed the end is a lower bound, so the part of `reported` above `counted`
  // may be real growth. That is ruled out if forks had already inflated `counted` past `limit`.
  const Bytes unexplained = clamp_to_zero(reported - counted);
  const bool is_inflated = counted > peak * 1.2;
  const Bytes worst_case = peak + (counted > limit && counted > peak * 2 ? Bytes() : unexplained);
  if (is_inflated && worst_case < limit * 0.95) {
    classification.verdict = Verdict::miscounted;
    classification.confidence = unexplained < reported / 5 && measurement.peak.upper_bound < limit
                                    ? Confidence::sure
                                    : Confidence::probable;
    classification.evidence.push_back(
        describe_gap(measurement, counted, reported, classification.is_address_space_kill));
  } else if (peak > limit * 0.9) {
    if (classification.confidence == Confidence::probable)
      classification.confidence = Confidence::sure;
    classification.evidence.push_back(
        fmt("jobfit measured {}, which confirms that it reached its limit.", peak));
  } else {
    classification.evidence.push_back(
        fmt("jobfit measured only {}. The job must have used the rest after the last sample, or in "
            "a command that was not measured.",
            peak));
  }
}

struct MiscountIndicator {
  std::string evidence;
  const char* finding_code = nullptr;
};

std::optional<MiscountIndicator> check_above_host_memory(const TerminationContext& context,
                                                         Bytes reported) {
  if (!context.host_memory ||
      reported <= *context.host_memory * context.job().nodes.value_or(1) * 1.05)
    return std::nullopt;
  return MiscountIndicator{
      fmt("{} is more than its host has ({}).", reported, *context.host_memory)};
}

// Forking multiplies a sum of RSS by the process count at once, which real growth seldom does.
std::optional<MiscountIndicator> check_ratio_to_average(const TerminationContext& context,
                                                        Bytes reported, Bytes limit) {
  const Evidence& evidence = context.record.evidence;
  if (!evidence.average_memory || !evidence.process_count || *evidence.average_memory >= limit)
    return std::nullopt;
  const double ratio = reported / std::max(*evidence.average_memory, kMiB);
  const int process_count = *evidence.process_count;
  // Polling stops steady growth just past the limit, so only a jump goes far beyond it.
  if (reported < limit * 2 || ratio < 4 || ratio < process_count * 0.4 ||
      ratio > process_count * 3.0 || process_count < 5 || reported / process_count > limit) {
    return std::nullopt;
  }
  return MiscountIndicator{
      fmt("Its reported peak is {:.0f} times its average of {}, and it had {} processes. That is "
          "typical of processes that share one copy of their data.",
          ratio, *evidence.average_memory, process_count),
      "shared_pages"};
}

std::optional<MiscountIndicator> check_largest_process(const TerminationContext& context,
                                                       Bytes reported, Bytes limit) {
  const auto largest = context.record.evidence.largest_process;
  if (!largest || *largest > limit * 0.8 || reported < std::max(*largest * 3, limit * 1.5))
    return std::nullopt;
  return MiscountIndicator{
      fmt("No process held more than {}, and the sum jumped to {:.0f} times that.", *largest,
          reported / *largest)};
}

std::optional<MiscountIndicator> check_resident_peak(const TerminationContext& context,
                                                     Bytes limit) {
  const auto resident = context.job().reported_peak;
  if (!resident || context.job().reported_kind == PeakKind::address_space ||
      *resident > limit * 0.7)
    return std::nullopt;
  return MiscountIndicator{
      fmt("The limit was on address space, and only {} was in use.", *resident)};
}

// Polling stops steady growth just past the limit, but a fork of many workers can overshoot it.
bool is_sudden_jump(const TerminationContext& context, Bytes reported, Bytes limit) {
  const auto process_count = context.record.evidence.process_count;
  return reported >= limit * 2 && (!process_count || *process_count >= 4);
}

// check_ratio_to_average decides for a record that has both an average and a process count.
bool may_be_fork_jump(const TerminationContext& context, Bytes reported, Bytes limit) {
  const Evidence& evidence = context.record.evidence;
  return is_sudden_jump(context, reported, limit) &&
         !(evidence.average_memory && evidence.process_count) &&
         evidence.largest_process < limit * 0.8;
}

bool has_full_measurement(const TerminationContext& context) {
  return context.measurement != nullptr && context.measurement->coverage != Coverage::partial;
}

std::optional<MiscountIndicator> check_completed_reruns(const TerminationContext& context,
                                                        Bytes reported, Bytes limit) {
  const Evidence& evidence = context.record.evidence;
  const auto rerun_peak = evidence.completed_rerun_peak;
  if (!is_sudden_jump(context, reported, limit) || !evidence.completed_rerun_count || !rerun_peak ||
      *rerun_peak > limit || reported < *rerun_peak * 4) {
    return std::nullopt;
  }
  return MiscountIndicator{fmt("{} passed with the same request, using at most {}.",
                               format_count(*evidence.completed_rerun_count, "other run"),
                               *rerun_peak)};
}

void check_indicators(const TerminationContext& context, Bytes limit,
                      Classification& classification) {
  const Bytes reported = context.get_reported_peak().value_or(limit);
  const bool is_address_space = classification.is_address_space_kill;
  for (const auto& indicator :
       {check_ratio_to_average(context, reported, limit),
        check_completed_reruns(context, reported, limit),
        is_address_space ? check_largest_process(context, reported, limit)
                         : check_above_host_memory(context, reported),
        is_address_space ? check_resident_peak(context, limit) : std::nullopt}) {
    if (!indicator) continue;
    classification.verdict = Verdict::miscounted;
    classification.evidence.push_back(indicator->evidence);
    if (indicator->finding_code == nullptr) continue;
    classification.findings.push_back(
        {indicator->finding_code,
         "Memory that its processes share was probably counted once for each process.",
         indicator->evidence});
  }
  if (classification.verdict == Verdict::miscounted || is_address_space ||
      !may_be_fork_jump(context, reported, limit))
    return;
  classification.confidence = Confidence::unsure;
  classification.evidence.push_back(
      fmt("The last sample was {:.1f} times the limit. Either its memory grew very fast, or it "
          "started processes that share memory, which the scheduler counts once for each process.",
          reported / limit));
}

}  // namespace

void check_for_miscount(const TerminationContext& context, Classification& classification) {
  const auto address_space_limit = context.record.evidence.address_space_limit;
  const auto limit = classification.is_address_space_kill && address_space_limit
                         ? address_space_limit
                         : context.get_limit();
  if (!limit) return;
  if (has_full_measurement(context)) {
    check_measurement(context, *limit, classification);
  } else {
    check_indicators(context, *limit, classification);
  }
}

bool depends_on_related_runs(const TerminationContext& context,
                             const Classification& classification) {
  const auto limit = context.get_limit();
  const auto reported = context.get_reported_peak();
  return is_limit_kill(classification.verdict) && classification.confidence != Confidence::sure &&
         !context.job().name.empty() && !has_full_measurement(context) && limit && reported &&
         is_sudden_jump(context, *reported, *limit);
}

}  // namespace jobfit
