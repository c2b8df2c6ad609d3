#pragma once

// SQL over stored_jobs for the jobs whose request jobfit changed, and the `advice` view.

#include <string>

namespace jobfit {

// Whether a hook, `submit` or `resize` changed the job's memory request.
std::string make_changed_request_condition();

// Whether the job was killed for memory that its owner's request would have covered.
std::string make_caused_kill_condition();

// The bytes by which the change lowered the job's reservation; negative if it raised it.
std::string make_saved_bytes_sql();

std::string make_advice_view_sql();

}  // namespace jobfit
