#include "analysis/output/signature_set.hpp"

#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr auto kSiteVerdicts = std::to_array<std::pair<std::string_view, ProgramError>>({
    {"out_of_memory", ProgramError::refused_allocation},
    {"program_memory_limit", ProgramError::program_limit},
    {"gpu_out_of_memory", ProgramError::gpu_memory},
    {"shared_memory_full", ProgramError::shared_memory},
    {"failed", ProgramError::none},
});

Result<ErrorSignature> parse_site_signature(std::string_view entry) {
  std::vector<std::string_view> fields = split(entry, '|');
  if (fields.size() < 3 || fields.size() > 4 || entry.contains('\n'))
    return make_error(R"(must be one line of the form "verdict | pattern | meaning | fix")");
  fields.resize(4);
  for (std::string_view& field : fields) field = trim(field);
  const auto* const verdict =
      std::ranges::find(kSiteVerdicts, fields[0], [](const auto& pair) { return pair.first; });
  if (verdict == kSiteVerdicts.end()) {
    return make_error(
        "must start with out_of_memory, program_memory_limit, gpu_out_of_memory, "
        "shared_memory_full or failed");
  }
  if (get_longest_literal(fields[1]).size() < LiteralScanner::kMinLiteralLength) {
    return make_error("needs a pattern with at least {} consecutive literal characters",
                      LiteralScanner::kMinLiteralLength);
  }
  const ProgramError kind = verdict->second;
  const auto role = kind == ProgramError::none ? SignatureRole::unrelated : SignatureRole::specific;
  return ErrorSignature{"site", kind, role, fields[1], fields[2], fields[3]};
}

}  // namespace

Result<std::shared_ptr<const SignatureSet>> SignatureSet::load(const Config& config) {
  auto set = std::make_shared<SignatureSet>();
  set->site_entries_ = config.get_list("why.signatures");
  for (const std::string& entry : set->site_entries_) {
    const auto signature = parse_site_signature(entry);
    if (!signature)
      return make_error(R"(why.signatures entry "{}" {})", entry, signature.error().message);
    set->site_signatures_.push_back(*signature);
  }
  for (const ErrorSignature& signature : set->site_signatures_) set->add_patterns(signature);
  for (const ErrorSignature& signature : get_builtin_signatures()) set->add_patterns(signature);

  std::vector<std::string_view> literals;
  for (const Pattern& pattern : set->patterns_)
    literals.push_back(get_longest_literal(pattern.text));
  using namespace output_marker;
  literals.append_range(
      std::array{kTraceback, kReportStart, kScriptStart, kScriptEnd, kReportEnd, kErrorFile});
  set->scanner_.emplace(std::move(literals), LiteralScanner::Case::ignored);
  return set;
}

void SignatureSet::add_patterns(const ErrorSignature& signature) {
  for (const bool is_precursor : {true, false}) {
    std::string_view texts = is_precursor ? signature.precursors : signature.patterns;
    while (!texts.empty())
      patterns_.push_back({&signature, consume_until(texts, '\n'), is_precursor});
  }
}

size_t SignatureSet::find_candidate(std::string_view text) const {
  const auto match = scanner_->find_first(text);
  return match ? match->offset : std::string_view::npos;
}

std::vector<SignatureSet::Match> SignatureSet::match_line(std::string_view line) const {
  std::vector<size_t> indexes;
  scanner_->for_each_match(line, [&](LiteralScanner::Match match) {
    if (match.index < patterns_.size() && !std::ranges::contains(indexes, match.index))
      indexes.push_back(match.index);
  });
  std::ranges::sort(indexes);
  std::vector<Match> matches;
  for (const size_t index : indexes) {
    const Pattern& pattern = patterns_[index];
    if (const auto match = match_pattern(pattern.text, line))
      matches.push_back({*match, pattern.signature, pattern.is_precursor});
  }
  return matches;
}

}  // namespace jobfit
