#include "schedulers/lsf/parsers/unit_inference.hpp"

#include <array>
#include <inplace_vector>

namespace jobfit::lsf {
namespace {

// Adjacent units differ by 1024, so a size within its square root of one is closest to that one.
constexpr double kMidpointRatio = 32;

struct UnitRange {
  Bytes unit;
  Bytes min_size;
  Bytes max_size;
};

// The reservations that are plausible in each unit. That of MB is widest, since it is the default.
constexpr auto kUnitRanges = std::to_array<UnitRange>(
    {{kKiB, kMiB * 64, kTiB * 2}, {kMiB, Bytes(), kTiB * 2}, {kGiB, Bytes(), kGiB * 900}});

}  // namespace

std::optional<Bytes> infer_reservation_size(double number, const UnitEvidence& evidence) {
  std::inplace_vector<Bytes, kUnitRanges.size()> sizes;
  for (const auto& [unit, min_size, max_size] : kUnitRanges) {
    const Bytes size = unit * number;
    if (size < min_size || size >= max_size) continue;
    const double limit_ratio = evidence.limit.value_or(Bytes()) / size;
    if (limit_ratio >= 0.5 && limit_ratio < kMidpointRatio / 2) return size;
    sizes.push_back(size);
  }
  if (sizes.size() == 1) return sizes.front();
  if (sizes.empty() || !evidence.peak) return std::nullopt;
  const double peak_ratio = *evidence.peak / sizes.front();
  if (peak_ratio > kMidpointRatio) return sizes.back();
  // A low peak is no evidence, since a job may use any fraction of its reservation.
  if (evidence.was_killed && peak_ratio >= 0.9) return sizes.front();
  return std::nullopt;
}

}  // namespace jobfit::lsf
