// Fuzzes the parsers of jobfit's own files and of the kernel's files.

#include "analysis/explain/explanation.hpp"
#include "measure/oom_kill_monitor.hpp"
#include "measure/process_classifier.hpp"
#include "query/report/organisation.hpp"
#include "store/history/attempts.hpp"
#include "store/history/codec.hpp"
#include "store/history/external_sorter.hpp"
#include "store/spool/job_note.hpp"
#include "store/spool/record.hpp"

namespace {

using namespace jobfit;

void fuzz_record(std::string_view text) {
  const auto record = decode_record(text);
  if (!record) return;
  std::vector records{*record, *record};
  records.back().id += "'";
  std::vector<JobRow> rows;
  complete_rows(rows, records, OwnerPolicy::may_differ, now());
  const LoadedAttempt attempt = make_loaded_attempt(aggregate_measurements(records));
  std::ignore = explain_termination(make_termination_context(attempt));
}

void fuzz_parquet(std::string_view bytes) {
  Fd copy = create_unlinked_file(get_temporary_directory()).value();
  write_all(copy.get(), bytes, "").value();
  const auto file = parquet::Reader::open(std::move(copy), "");
  if (!file || file->groups().empty() || file->groups().front().row_count > 10'000) return;
  const auto rows = DecodedRows<JobRow>::load(*file, 0);
  JobRow row;
  for (size_t i = 0; rows && i < rows->size(); ++i) rows->read(i, row);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view text(data, size);
  fuzz_record(text);
  if (text.starts_with("PAR1")) fuzz_parquet(text);
  if (auto note = decode_note(text)) std::ignore = make_row(std::move(*note));
  std::ignore = Organisation::parse(text, "");
  std::ignore = Config().merge(text, "");
  std::ignore = find_job_in_cgroups(text);
  std::ignore = parse_oom_kill_event(text);
  std::ignore = parse_stat(text);
  std::ignore = parse_status(text);
  std::ignore = parse_mapping(text);
  return 0;
}
