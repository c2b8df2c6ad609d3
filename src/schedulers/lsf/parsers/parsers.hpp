#pragma once

#include "formats/parser.hpp"

namespace jobfit::lsf {

extern const Parser kReport;
extern const Parser kLongListing;
extern const Parser kAccounting;
extern const Parser kJobsTable;
extern const Parser kJobsJson;

}  // namespace jobfit::lsf
