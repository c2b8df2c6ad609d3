#pragma once

#include <memory>
#include <vector>

#include "analysis/output/error_signature.hpp"
#include "analysis/output/line_pattern.hpp"
#include "base/config.hpp"
#include "base/literal_scanner.hpp"

namespace jobfit {

// The site's signatures, followed by the built-in ones, indexed for scanning.
class SignatureSet {
 public:
  struct Match : PatternMatch {
    const ErrorSignature* signature = nullptr;
    bool is_precursor = false;
  };

  // Fails if an entry of why.signatures is invalid.
  static Result<std::shared_ptr<const SignatureSet>> load(const Config& config);

  // The offset in `text` of a literal that a pattern or a marker contains, or npos.
  size_t find_candidate(std::string_view text) const;

  // All the matches in `line`, in order of precedence. A signature's precursors come first.
  std::vector<Match> match_line(std::string_view line) const;

 private:
  struct Pattern {
    const ErrorSignature* signature;
    std::string_view text;
    bool is_precursor;
  };

  void add_patterns(const ErrorSignature& signature);

  Config::List site_entries_;  // The text of `site_signatures_`.
  std::vector<ErrorSignature> site_signatures_;
  std::vector<Pattern> patterns_;
  std::optional<LiteralScanner> scanner_;  // The literals of `patterns_`, then the markers.
};

// Lines that give a job's output its structure. find_candidate finds these too.
namespace output_marker {
inline constexpr std::string_view kTraceback = "Traceback (most recent call last):";
inline constexpr std::string_view kReportStart = "Sender: LSF System";
inline constexpr std::string_view kScriptStart = "# LSBATCH: User input";
inline constexpr std::string_view kScriptEnd = "Resource usage summary";
inline constexpr std::string_view kReportEnd = "The output (if any) ";
inline constexpr std::string_view kErrorFile = "> for stderr output of this job";
}  // namespace output_marker

}  // namespace jobfit
