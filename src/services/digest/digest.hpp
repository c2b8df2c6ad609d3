#pragma once

// Selects the recipients of digest mails, and loads the content of each.

#include "services/digest/name_advice.hpp"

namespace jobfit {

struct Digest {
  std::string login;
  std::optional<AccessScope> managed;  // Absent in a user's own digest.
  UsageTotals usage;
  bool has_notable_waste = false;  // Of memory.
  Timestamp since;
  std::vector<ReportRow> users;  // Those whose jobs it covers, by descending waste.
  // A name is in at most one of these lists.
  std::vector<NameAdvice> reductions;  // Of memory, largest first.
  std::vector<NameAdvice> kills;       // Latest first.
  std::vector<NameAdvice> other_changes;

  std::string_view kind() const { return managed ? "manager" : "user"; }
};

inline constexpr size_t kMaxDigestListLength = 5;

// The users, then the managers, whose jobs after `since` reach a threshold. Loads only the totals.
Result<std::vector<Digest>> find_due_digests(Engine& engine, Timestamp since, const Config& config);

// Loads the lists of `digests`, which have one `since`, with a fixed number of queries.
Result<> load_digest_advice(std::span<Digest> digests, Engine& engine, const Path& store,
                            const Config& config);

// The rows that record `digest`, as mailed at `time`.
std::vector<AdviceRow> make_digest_rows(const Digest& digest, Timestamp time);

}  // namespace jobfit
