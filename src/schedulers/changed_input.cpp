#include "schedulers/changed_input.hpp"

#include "schedulers/rewrite.hpp"

namespace jobfit {

SubmitInput apply_input_changes(const Submission& submission,
                                std::span<const OptionChange> changes) {
  const std::string_view additive_option = get_syntax(submission.scheduler).additive_option;
  std::vector<OptionChange> script_changes;
  std::vector<OptionChange> argument_changes;
  for (const OptionChange& change : changes) {
    const bool is_script_change = change.key == additive_option && change.option &&
                                  submission.options[*change.option].source == OptionSource::script;
    (is_script_change ? script_changes : argument_changes).push_back(change);
  }
  SubmitInput input = submission;
  input.arguments = apply_argument_changes(submission, argument_changes);
  input.script = apply_edits(submission.script, make_script_edits(submission, script_changes));
  return input;
}

void pipe_edited_script(const Submission& submission, SubmitInput& input) {
  constexpr const char* kNameOption = "-N";  // Only Torque has an additive option.
  if (submission.find_option(kNameOption) == nullptr)
    input.arguments.insert(input.arguments.end(), {kNameOption, submission.resources.name});
  input.file.clear();
}

}  // namespace jobfit
