#pragma once

// When a running job is resized, Slurm ends its accounting record in the state RESIZING and starts
// another with the same ID. sacct may list other jobs between the two.

#include <map>
#include <string>

#include "formats/parse_context.hpp"

namespace jobfit::slurm {

// Whether `record` is a part of a job that ended at a resize.
bool ends_at_resize(const JobRecord& record);

// A record that ends at a resize may already have the new size, whereas its steps keep the old one.
// Raises the sizes of such a `record` to `step_allocation`.
void add_step_allocation(JobRecord& record, std::optional<Bytes> step_allocation);

// Emits each resized job as one record, and other jobs unchanged.
class ResizeMerger {
 public:
  explicit ResizeMerger(ParseContext& context) : context_(context) {}

  void add_record(JobRecord&& record);

  // Emits the records whose continuation is not in the input. Their state is unknown.
  void finish();

 private:
  struct ResizedJob {
    JobRecord record;
    Bytes mean_allocation;  // Weighted by elapsed time. Zero if unknown.
  };

  static void append_record(ResizedJob& resized, JobRecord next);

  ParseContext& context_;
  std::multimap<std::string, ResizedJob> resized_jobs_;
};

}  // namespace jobfit::slurm
