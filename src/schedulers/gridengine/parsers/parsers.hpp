#pragma once

#include "formats/parser.hpp"

namespace jobfit::gridengine {

extern const Parser kQacct;
extern const Parser kAccounting;
extern const Parser kAccountingJson;
extern const Parser kQstat;
extern const Parser kMail;

}  // namespace jobfit::gridengine
