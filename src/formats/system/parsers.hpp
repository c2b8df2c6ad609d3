#pragma once

#include "formats/parser.hpp"

namespace jobfit::system_formats {

extern const Parser kNodeTable;
extern const Parser kKernelLog;
extern const Parser kGnuTime;
extern const Parser kSnakemake;
extern const Parser kSnakemakeJson;

}  // namespace jobfit::system_formats
