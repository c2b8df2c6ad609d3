#include "analysis/estimate/estimate.hpp"

#include <cmath>

#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr Bytes kRankOverhead = kMiB * 64;

// Fortran's plain real and complex are single precision.
constexpr auto kTypeSizes = std::to_array<std::pair<std::string_view, int>>({
    {"bool byte char int8 uint8", 1},
    {"half float16 bfloat16 short int16 uint16", 2},
    {"float single real real4 float32 int integer int32 uint32", 4},
    {"double real8 float64 long int64 uint64 complex complex64", 8},
    {"doublecomplex complex16 complex128 quad real16 float128", 16},
});

std::optional<double> parse_point_count(std::string shape) {
  for (size_t offset = 0; (offset = shape.find("×")) != std::string::npos;)
    shape.replace(offset, 2, "x");
  std::ranges::replace_if(shape, [](char c) { return c == 'X' || c == '*'; }, 'x');
  double point_count = 1;
  for (std::string_view dimension : split(shape, 'x')) {
    const auto length = parse_number<double>(trim(consume_until(dimension, '^')));
    const auto power = dimension.empty() ? 1 : parse_number<int>(trim(dimension));
    if (!(length >= 1) || !(power >= 1)) return std::nullopt;
    point_count *= std::pow(*length, *power);
  }
  return !shape.empty() && point_count < 1e18 ? std::optional(point_count) : std::nullopt;
}

}  // namespace

Bytes Estimate::get_peak() const {
  Bytes sum;
  for (const EstimateTerm& term : terms) sum += term.size;
  return sum;
}

Bytes Estimate::get_lower_bound() const {
  return extrapolation ? get_peak() - extrapolation->peak + extrapolation->lower_bound : get_peak();
}
Bytes Estimate::get_upper_bound() const {
  return extrapolation ? get_peak() - extrapolation->peak + extrapolation->upper_bound : get_peak();
}

Result<Bytes> parse_type_size(std::string_view name) {
  std::string normalized = to_lower(name);
  std::erase_if(normalized, [](char c) { return std::string_view("*()_ ").contains(c); });
  for (const auto& [names, size] : kTypeSizes) {
    if (std::ranges::contains(split_words(names), normalized)) return Bytes(size);
  }
  if (const auto size = parse_number<int>(name); size > 0) return Bytes(*size);
  return make_error("'{}' is not a type such as double, float or int32, nor a number of bytes",
                    name);
}

Result<EstimateTerm> make_grid_term(std::string_view shape, double variable_count,
                                    Bytes value_size) {
  const auto point_count = parse_point_count(std::string(shape));
  if (!point_count) return make_error("'{}' is not a grid such as 1000x1000x200 or 512^3", shape);
  return EstimateTerm{fmt("{:.0f} points × {:g} variable{} × {} bytes", *point_count,
                          variable_count, variable_count == 1 ? "" : "s", value_size.count()),
                      value_size * (*point_count * variable_count)};
}

EstimateTerm make_input_term(Bytes uncompressed_size, std::int64_t file_count, double copy_count) {
  return {fmt("{} in {} × {:g} {} held", uncompressed_size, format_count(file_count, "file"),
              copy_count, copy_count == 1 ? "copy" : "copies"),
          uncompressed_size * copy_count};
}

EstimateTerm make_growth_term(const Extrapolation& extrapolation, double size) {
  const GrowthModel& model = extrapolation.model;
  if (model.exponent == 0) return {"constant: the trials show no growth", extrapolation.peak};
  const std::string factor = model.coefficient < 1e4
                                 ? fmt("{:.4g} B", model.coefficient)
                                 : to_string(Bytes::from_double(model.coefficient));
  return {fmt("{}: {} + {} × {:g}{}", get_growth_model_name(model), model.intercept, factor, size,
              model.exponent == 1 ? "" : fmt("^{:g}", model.exponent)),
          extrapolation.peak};
}

EstimateTerm make_rank_term(int rank_count) {
  return {fmt("{} ranks × {} for the program and MPI, a guess", rank_count, kRankOverhead),
          kRankOverhead * rank_count};
}

std::string_view get_growth_model_name(const GrowthModel& model) {
  constexpr std::array kNames{"constant", "linear", "quadratic", "cubic"};
  const auto degree = static_cast<size_t>(model.exponent);
  return degree < kNames.size() && static_cast<double>(degree) == model.exponent ? kNames[degree]
                                                                                 : "power";
}

}  // namespace jobfit
