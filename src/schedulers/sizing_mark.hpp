#pragma once

// An environment variable of a job whose request jobfit has set. It adds values that the
// scheduler's records lack to the measurement, and prevents a later hook from resizing the job
// again.

#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/host.hpp"

namespace jobfit {

inline constexpr const char* kSizingVariable = "JOBFIT_SIZED";

struct SizingMark {
  std::optional<Bytes> request;  // As submitted.
  std::optional<Bytes> original_request;
  std::optional<Bytes> input_size;
  // Set if only the reservation was lowered: the allocation that the owner's request would have
  // had.
  std::optional<Bytes> kept_limit;
};

// "JOBFIT_SIZED=1073741824:8589934592:", with unknown values left empty. A kept limit is a fourth
// field.
std::string format_sizing_mark(const SizingMark& mark);

// The mark in `comment`, a job's comment, which may also contain its owner's text.
std::optional<SizingMark> find_sizing_mark(std::string_view comment);

// Returns `comment` with `mark` at its end, in place of any earlier mark.
std::string append_sizing_mark(std::string_view comment, const SizingMark& mark);

// Ignores a mark that does not match `request`, since a job inherits the variable from the job that
// submitted it.
std::optional<SizingMark> read_sizing_mark(const Environment& environment,
                                           std::optional<Bytes> request);

}  // namespace jobfit
