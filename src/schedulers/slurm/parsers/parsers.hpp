#pragma once

#include "formats/parser.hpp"

namespace jobfit::slurm {

extern const Parser kSacct;
extern const Parser kEmbeddedSacct;  // A table that an epilogue appended to a job's output.
extern const Parser kSacctJson;
extern const Parser kScontrolJob;
extern const Parser kScontrolNode;
extern const Parser kSeff;
extern const Parser kJobstats;
extern const Parser kMessages;

}  // namespace jobfit::slurm
