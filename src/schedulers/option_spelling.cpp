#include "schedulers/option_spelling.hpp"

#include <numeric>

#include "base/text.hpp"

namespace jobfit {
namespace {

std::vector<std::string> split_option_words(std::string_view option) {
  std::string text = to_lower(option);
  std::ranges::replace_if(text, [](char c) { return c == '-' || c == '_'; }, ' ');
  std::vector<std::string> words;
  for (const std::string_view word : split_words(text)) words.emplace_back(word);
  return words;
}

// One different letter makes a short word, or the start of any word, another word.
bool is_word_misspelling(const std::string& typed, const std::string& word) {
  if (typed + 's' == word || typed == word + 's') return word.size() >= 3;
  if (typed.front() != word.front()) return false;
  const size_t distance = compute_edit_distance(typed, word);
  if (word.size() < 5) return distance == 1 && std::ranges::is_permutation(typed, word);
  return distance == 1 || (distance == 2 && word.size() >= 8 && typed[1] == word[1]);
}

}  // namespace

size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> second_previous_row(b.size() + 1);
  std::vector<size_t> previous_row(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(second_previous_row, previous_row);
    std::swap(previous_row, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t substitution_cost = to_lower_char(a[i - 1]) == to_lower_char(b[j - 1]) ? 0 : 1;
      row[j] =
          std::min({previous_row[j] + 1, row[j - 1] + 1, previous_row[j - 1] + substitution_cost});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], second_previous_row[j - 2] + 1);
      }
    }
  }
  return row.back();
}

bool is_option_misspelling(std::string_view typed, std::string_view spelling) {
  const std::vector<std::string> typed_words = split_option_words(typed);
  const std::vector<std::string> words = split_option_words(spelling);
  const std::string letters = join(words, "");
  if (letters.size() < 3) return false;
  if (join(typed_words, "") == letters) return true;
  if (typed_words.size() != words.size()) return false;
  const auto [typed_word, word] = std::ranges::mismatch(typed_words, words);
  return std::equal(typed_word + 1, typed_words.end(), word + 1) &&
         is_word_misspelling(*typed_word, *word);
}

}  // namespace jobfit
