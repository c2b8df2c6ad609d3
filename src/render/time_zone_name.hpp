#pragma once

#include <string>

namespace jobfit {

// The local time zone for a browser: its IANA name where it has one, then a space and its current
// offset, as in "Europe/Oslo +01:00". The result needs no escaping in HTML.
std::string describe_local_time_zone();

}  // namespace jobfit
