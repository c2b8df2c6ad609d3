#pragma once

#include "server/request_parameters.hpp"
#include "server/store_reader.hpp"

namespace jobfit::server {

Result<std::string> serve_impact(const StoreReader::Source& source, const DashboardQuery& query);

}  // namespace jobfit::server
