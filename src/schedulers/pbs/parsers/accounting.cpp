// The server's accounting log: "DATE TIME;TYPE;ID;name=value ...". E records are self-contained.

#include <unordered_map>

#include "base/cells.hpp"
#include "base/string_scanning.hpp"
#include "schedulers/pbs/parsers/attributes.hpp"
#include "schedulers/pbs/parsers/parsers.hpp"

namespace jobfit::pbs {
namespace {

constexpr size_t kMaxPendingDeletions = 50'000;

struct Entry {
  char type;
  std::string_view id;
  std::string_view text;
};

std::optional<Entry> parse_entry(std::string_view line) {
  constexpr size_t kTypeOffset = std::string_view("01/31/2027 14:05:00;").size();
  // grep prefixes the file name, and some servers add fractional seconds.
  const size_t type_offset = line.size() > kTypeOffset && line[kTypeOffset - 1] == ';'
                                 ? kTypeOffset
                                 : line.substr(0, 256).find(';') + 1;
  if (type_offset < kTypeOffset || line.size() < type_offset + 2 || line[type_offset + 1] != ';' ||
      !is_digit(line[type_offset - 2]) || !line.substr(0, type_offset).contains('/')) {
    return std::nullopt;
  }
  std::string_view rest = line.substr(type_offset + 2);
  const std::string_view id = consume_until(rest, ';');
  return Entry{line[type_offset], id, rest};
}

class AccountingParser {
 public:
  explicit AccountingParser(ParseContext& context) : context_(context) {}

  void parse() {
    InputBuffer& input = context_.input();
    while (const auto line = input.peek_line()) {
      const auto entry = parse_entry(*line);
      if (!entry && context_.is_at_format_start()) return;
      input.read_line();
      if (entry) process_entry(*entry);
      if (!entry && !trim(*line).empty())
        context_.report_error("the line is not an accounting record");
    }
  }

 private:
  void process_entry(const Entry& entry) {
    if (entry.type == 'D') {
      if (pending_deletions_.size() >= kMaxPendingDeletions) pending_deletions_.clear();
      pending_deletions_.emplace(entry.id,
                                 get_first_word(get_text_after(entry.text, "requestor=")));
    }
    if (entry.type != 'E' && entry.type != 'R') return;  // An R record is a requeued attempt.
    Attributes attributes = parse_attributes(entry.text);
    using enum Attributes::Key;
    if (entry.type == 'R' && parse_duration(attributes[used_time]) <= Seconds()) return;
    if (attributes[exit_status].empty() || !starts_with_digit(entry.id)) {
      context_.report_error("the record is truncated before Exit_status");
      return;
    }
    if (const auto deletion = pending_deletions_.empty()
                                  ? pending_deletions_.end()
                                  : pending_deletions_.find(std::string(entry.id));
        deletion != pending_deletions_.end()) {
      attributes.set(deleted_by, attributes.store_copy(coalesce_values(deletion->second, "owner")));
      pending_deletions_.erase(deletion);
    }
    emit_job(attributes.make_record(entry.id, context_.origin(), context_), context_);
  }

  Attributes parse_attributes(std::string_view text) {
    Attributes attributes;
    std::string task_options;
    split_cells(text, ' ', words_);
    for (auto word = words_.begin(); word != words_.end(); ++word) {
      const std::string_view name(word->begin(), std::ranges::find(*word, '='));
      std::string_view value = word->substr(std::min(name.size() + 1, word->size()));
      if (value.starts_with('"') || value.starts_with('\'')) {
        const std::string_view rest(value.begin() + 1, text.end());
        value = rest.substr(0, rest.find(value.front()));
        while (word + 1 != words_.end() && word->end() <= value.end()) ++word;
      }
      attributes.set(name, value);
      // The value of Resource_Request_2.0 has unquoted spaces: -L tasks=2:memory=8gb -L tasks=1
      if (name == "tasks") task_options += fmt(" -L {}", *word);
    }
    if (!task_options.empty())
      attributes.set(Attributes::Key::task_options, attributes.store_copy(trim(task_options)));
    return attributes;
  }

  ParseContext& context_;
  Cells words_;
  std::unordered_map<std::string, std::string> pending_deletions_;  // Job ID to requestor.
};

}  // namespace

const Parser kAccounting{
    "PBS accounting log",
    [](const Lookahead& lookahead) { return parse_entry(lookahead.line).has_value(); },
    [](ParseContext& context) { AccountingParser(context).parse(); }};

}  // namespace jobfit::pbs
