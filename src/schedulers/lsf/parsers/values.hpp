#pragma once

// Value parsers that all LSF formats share.

#include <string_view>

#include "formats/host_list.hpp"
#include "formats/parse_context.hpp"
#include "schedulers/lsf/site.hpp"

namespace jobfit::lsf {

// Reads the site's files on the first call with these `settings`.
const SiteRules& get_site_rules(const ParseSettings& settings);

// PEND, RUN, DONE, EXIT and the like.
std::optional<State> parse_status(std::string_view text);

// Sets the reason and the state from the TERM_ code at the start of `text`.
void set_reason(JobRecord& record, std::string_view text);

// The TERM_ code for `number`, the exitInfo of lsb.acct; empty if there is none.
std::string_view get_reason_name(int number);

// Also sets the exit code that a shell would give.
void set_signal(JobRecord& record, int signal);

// "hostA" or "16*hostA".
void add_slots(HostList& hosts, std::string_view entry);

// Removes any array index. LSF names an unnamed job after its whole command, which is reduced to
// the program, since arguments may contain secrets.
std::string parse_job_name(std::string_view text);

// Call these two after the other fields are set. `printed_limit` is the value of -M.

// The request comes from the rusage[] of `requirement`. It stays unknown, with a warning, if
// neither the site's settings nor the record determine its unit and scope.
void set_request(JobRecord& record, std::string_view requirement,
                 std::optional<Bytes> printed_limit, ParseContext& context);
// `scope` is that of the site's settings, if known.
void set_limit(JobAttempt& job, std::optional<Bytes> printed_limit, std::optional<Scope> scope);

// For a record that lists the job's limits: sets the request and the limit, and infers a kill.
void set_listed_memory(JobRecord& record, std::string_view requirement,
                       std::optional<Bytes> printed_limit, ParseContext& context);

}  // namespace jobfit::lsf
