#include "store/history/column_conversion.hpp"

#include "base/json.hpp"

namespace jobfit::stored {

std::string to_value(const std::vector<HostUsage>& hosts) {
  Json list = Json::array();
  for (const HostUsage& use : hosts) {
    list.push_back({{"host", use.host}, {"bytes", use.memory}, {"cpu_seconds", use.cpu_time}});
  }
  return serialize_json(list, -1);
}

void set_field(std::vector<HostUsage>& field, std::string_view text) {
  field.clear();
  if (text.empty()) return;
  for (const Json& item : Json::parse(text)) {
    HostUsage& use = field.emplace_back(item.at("host").get<std::string>());
    item.at("bytes").get_to(use.memory);
    item.at("cpu_seconds").get_to(use.cpu_time);
  }
}

void sanitize_utf8(std::string& text) {
  text = Json::parse(serialize_json(text)).get<std::string>();
}

}  // namespace jobfit::stored
