#pragma once

#include <initializer_list>
#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/host.hpp"
#include "base/text.hpp"

namespace jobfit {

// Typed access to a job's variables. Each call takes names in order of preference.
class VariableReader {
 public:
  using Names = std::initializer_list<const char*>;

  explicit VariableReader(const Environment& environment) : environment_(environment) {}

  std::string get_text(Names names) const {
    for (const char* name : names) {
      if (auto value = environment_(name)) return *value;
    }
    return {};
  }

  std::optional<int> get_number(Names names) const { return parse_number<int>(get_text(names)); }

  std::optional<int> get_count(Names names) const {
    const auto value = get_number(names);
    return value > 0 ? value : std::nullopt;
  }

  std::optional<Bytes> get_size(Names names, Bytes default_unit) const {
    const auto value = parse_bytes(get_text(names), default_unit);
    return value && *value > Bytes() ? std::optional(*value) : std::nullopt;
  }

 private:
  const Environment& environment_;
};

}  // namespace jobfit
