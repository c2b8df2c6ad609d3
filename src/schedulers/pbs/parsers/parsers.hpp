#pragma once

#include "formats/parser.hpp"

namespace jobfit::pbs {

extern const Parser kAccounting;
extern const Parser kQstat;
extern const Parser kQstatXml;
extern const Parser kQstatJson;
extern const Parser kMessages;
extern const Parser kEpilogue;
extern const Parser kCheckjob;
extern const Parser kNodes;
extern const Parser kNodesXml;
extern const Parser kNodesJson;

}  // namespace jobfit::pbs
