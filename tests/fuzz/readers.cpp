// Fuzzes all input parsers. The samples are the seed corpus, so that every format is reached.

#include <cstdlib>

#include "schedulers/client.hpp"
#include "services/workflow/workflow_logs.hpp"

namespace {

using namespace jobfit;

// An unknown peak must be absent, not zero, and corrupt input must not produce a negative value.
void check_record(const JobRecord& record) {
  const JobAttempt& job = record.job;
  const auto is_valid = [](auto value, auto exclusive_min) {
    return !value || *value > exclusive_min;
  };
  if (!is_valid(job.reported_peak, Bytes()) || !is_valid(job.memory.request, Bytes(-1)) ||
      !is_valid(job.elapsed, Seconds(-1)) || !is_valid(job.cores.allocation, -1)) {
    std::abort();
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const ParseSettings settings = [] {
    ParseSettings fixed = make_parse_settings({}).value();
    fixed.reference_time = Timestamp(std::chrono::seconds(1'799'000'000));
    return fixed;
  }();
  const RecordSink sink{.on_job = check_record, .on_error = [](const std::string&) {}};
  std::ignore = parse_source(make_text_source({data, size}), "slurm-1_2.out", settings, sink);
  for (const auto parse_log : {parse_nextflow_log, parse_snakemake_log}) {
    InputBuffer input(make_text_source({data, size}));
    std::ranges::for_each(parse_log(input, "/nonexistent/workflow.log", settings), check_record);
  }
  return 0;
}
