#include "store/history/key.hpp"

#include <cctype>

#include "base/decimal.hpp"

namespace jobfit {
namespace {

constexpr int kIndexBits = 22;  // Slurm's largest array has 4,000,001 elements.
constexpr JobKey kIndexMask = (JobKey{1} << kIndexBits) - 1;
constexpr std::int64_t kJobNumbersPerBlock = 1'000'000;

// Consumes a number that no letter follows: "12" in "12_3", but not in "12ab".
std::int64_t consume_number(std::string_view& text) {
  constexpr size_t kMaxDigits = 12;
  std::int64_t number = 0;
  size_t digit_count = 0;
  for (; digit_count < text.size() && is_digit(text[digit_count]); ++digit_count) {
    if (digit_count == kMaxDigits) return kNoNumber;
    number = number * 10 + (text[digit_count] - '0');
  }
  const bool has_letter_suffix =
      digit_count < text.size() && std::isalpha(static_cast<unsigned char>(text[digit_count]));
  if (has_letter_suffix || digit_count == 0) return kNoNumber;
  text.remove_prefix(digit_count);
  return number;
}

// FNV-1a, since std::hash may differ between versions.
JobKey hash_job_id(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char c : text) hash = (hash ^ c) * 0x100000001b3;
  return -1 - static_cast<JobKey>((hash ^ (hash >> 40)) & 0xff'ffff'ffff);
}

}  // namespace

JobKey compute_job_key(std::string_view id) {
  std::string_view rest = id;
  const auto number = consume_number(rest);
  if (number == kNoNumber) return hash_job_id(id);
  if (!rest.empty()) rest.remove_prefix(1);
  const auto index = consume_number(rest);
  return number << kIndexBits | (index == kNoNumber ? 0 : index % kIndexMask + 1);
}

KeyRange compute_key_range(std::string_view id) {
  const JobKey key = compute_job_key(id);
  return {key, key >= 0 && (key & kIndexMask) == 0 ? key | kIndexMask : key};
}

int get_block_index(JobKey key) {
  if (key < 0) return kBlockCount - 1;
  return static_cast<int>((key >> kIndexBits) / kJobNumbersPerBlock % (kBlockCount - 1));
}

}  // namespace jobfit
