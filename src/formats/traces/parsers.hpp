#pragma once

#include "formats/parser.hpp"

// Job histories that no scheduler wrote.
namespace jobfit::traces {

extern const Parser kCsv;
extern const Parser kSwf;
extern const Parser kNextflow;

}  // namespace jobfit::traces
