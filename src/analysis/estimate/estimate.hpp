#pragma once

// Estimates the memory of a job that has never run, as a sum of terms.

#include <string>
#include <vector>

#include "analysis/estimate/extrapolation.hpp"

namespace jobfit {

struct EstimateTerm {
  std::string description;
  Bytes size;
};

struct Estimate {
  std::vector<EstimateTerm> terms;  // Their sum is the peak.
  std::optional<Extrapolation> extrapolation;

  Bytes get_peak() const;
  Bytes get_lower_bound() const;
  Bytes get_upper_bound() const;
};

// `name` is a C, Fortran or NumPy type, or a number of bytes.
Result<Bytes> parse_type_size(std::string_view name);

// `shape` has the form "1000x1000x200" or "512^3".
Result<EstimateTerm> make_grid_term(std::string_view shape, double variable_count,
                                    Bytes value_size);

EstimateTerm make_input_term(Bytes uncompressed_size, std::int64_t file_count, double copy_count);
EstimateTerm make_growth_term(const Extrapolation& extrapolation, double size);

// The memory that the MPI ranks use before they hold any data.
EstimateTerm make_rank_term(int rank_count);

// "constant", "linear", "quadratic", "cubic" or "power".
std::string_view get_growth_model_name(const GrowthModel& model);

}  // namespace jobfit
