#include "store/model_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <cstring>

#include "base/text.hpp"
#include "store/checksum.hpp"

namespace jobfit {
namespace {

using predict::TrainingExample;

// Layout: the header, SiteModel::log_time_penalty_scale, the site's examples, a directory of
// "COUNT USER\0", and each user's examples.
// A checksum follows the directory and each user's examples, and covers the bytes since the last.
struct Header {
  std::array<char, 16> magic = {"jobfit model 5\n"};
  std::uint32_t site_example_count = 0;
  std::uint32_t directory_size = 0;
  double mean_byte_seconds = 0;
  double job_count = 0;
  double log_penalty_scale = 0;
};
static_assert(std::endian::native == std::endian::little && sizeof(Header) == 48 &&
                  sizeof(TrainingExample) == 72,
              "a layout change requires a new version in Header::magic");

// Version 1 has only this prefix of each example, no time penalty and no checksums. The zeros that
// follow the prefix are safe values.
constexpr std::array<char, 16> kVersion1Magic = {"jobfit model 1\n"};
constexpr size_t kVersion1ExampleSize = offsetof(TrainingExample, allocation_ratio);

constexpr size_t kMaxExampleCount = 10'000;
constexpr size_t kMaxDirectorySize = size_t{64} << 20;

template <class T>
std::string_view bytes_in(std::span<const T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

// After a short read or a count above `max_count`, is_valid() stays false.
class SequentialReader {
 public:
  explicit SequentialReader(const Fd& file, off_t offset = 0) : file_(file), offset_(offset) {}

  template <class T>
  std::vector<T> read_array(size_t count, size_t max_count) {
    is_valid_ &= count <= max_count;
    std::vector<T> items(is_valid_ ? count : 0);
    const auto size = static_cast<ssize_t>(items.size() * sizeof(T));
    is_valid_ &= pread(file_.get(), items.data(), size, offset_) == size;
    offset_ += size;
    checksum_ = compute_checksum(bytes_in<T>(items), checksum_);
    return items;
  }

  void verify_checksum() {
    if (is_version_1_) return;
    const std::vector expected{checksum_};
    const bool is_equal = read_array<std::uint64_t>(1, 1) == expected;
    is_valid_ &= is_equal;
    checksum_ = 0;
  }

  std::vector<TrainingExample> read_examples(size_t count) {
    const auto bytes = read_array<char>(count * example_size_, kMaxExampleCount * example_size_);
    std::vector<TrainingExample> examples(bytes.size() / example_size_);
    for (size_t index = 0; index < examples.size(); ++index) {
      std::memcpy(static_cast<void*>(&examples[index]), &bytes[index * example_size_],
                  example_size_);
    }
    is_valid_ &= std::ranges::all_of(examples, is_plausible);
    return examples;
  }

  void skip_user(std::uint32_t example_count) {
    offset_ +=
        static_cast<off_t>(example_count * example_size_ + (is_version_1_ ? 0 : sizeof checksum_));
  }
  void use_version_1() {
    is_version_1_ = true;
    example_size_ = kVersion1ExampleSize;
  }
  bool is_valid() const { return is_valid_; }
  off_t offset() const { return offset_; }

 private:
  const Fd& file_;
  off_t offset_;
  size_t example_size_ = sizeof(TrainingExample);
  std::uint64_t checksum_ = 0;
  bool is_version_1_ = false;
  bool is_valid_ = true;
};

void append_with_checksum(std::string& bytes, std::initializer_list<std::string_view> buffers) {
  std::uint64_t checksum = 0;
  for (const std::string_view buffer : buffers) {
    bytes += buffer;
    checksum = compute_checksum(buffer, checksum);
  }
  bytes += bytes_in<std::uint64_t>({&checksum, 1});
}

std::unexpected<Error> make_format_error(const Path& file) {
  return make_error("{} is damaged or has an unsupported version: `jobfit store check` rebuilds it",
                    file.native());
}

}  // namespace

bool is_plausible(const TrainingExample& example) {
  const auto is_valid_log = [](predict::LogValue value) { return std::abs(value) < 45; };
  const auto& features = example.features;
  const bool has_valid_sizes =
      example.has_memory() ? is_valid_log(example.required) && is_valid_log(example.enforced)
                           : !predict::is_known(example.enforced);
  return has_valid_sizes && example.seconds >= 1 && example.seconds < 1e19F &&
         example.outcome_kind <= predict::OutcomeKind::killed_within_request &&
         is_valid_log(example.allocation_ratio) &&
         std::ranges::all_of(
             std::array{features.cores, features.request, features.time_limit, features.input_size},
             [&](predict::LogValue value) {
               return !predict::is_known(value) || is_valid_log(value);
             });
}

std::string encode_model(const predict::Model& model) {
  std::string directory;
  std::vector<std::string_view> histories;
  for (const auto& [user, history] : model.users) {
    if (user.contains('\0')) continue;
    directory += fmt("{} {}", history.examples().size(), user) + '\0';
    histories.push_back(bytes_in(history.examples()));
  }
  const Header header{.site_example_count = static_cast<std::uint32_t>(model.site.examples.size()),
                      .directory_size = static_cast<std::uint32_t>(directory.size()),
                      .mean_byte_seconds = model.site.mean_byte_seconds,
                      .job_count = model.site.job_count,
                      .log_penalty_scale = model.site.log_penalty_scale};
  std::string bytes;
  append_with_checksum(bytes, {bytes_in<Header>({&header, 1}),
                               bytes_in<double>({&model.site.log_time_penalty_scale, 1}),
                               bytes_in<TrainingExample>(model.site.examples), directory});
  for (const std::string_view history : histories) append_with_checksum(bytes, {history});
  return bytes;
}

Result<ModelFile> ModelFile::open(const Path& path) {
  auto fd = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!fd) return propagate_error(fd);
  ModelFile file;
  file.path_ = path;
  file.fd_ = std::move(*fd);
  SequentialReader reader(file.fd_);
  const Header header = reader.read_array<Header>(1, 1).front();
  const bool is_header_valid = header.mean_byte_seconds >= 0 && header.mean_byte_seconds < 1e40 &&
                               header.job_count >= 0 && std::abs(header.log_penalty_scale) < 10;
  file.is_version_1_ = header.magic == kVersion1Magic;
  if (!reader.is_valid() || (header.magic != Header().magic && !file.is_version_1_) ||
      !is_header_valid)
    return make_format_error(path);
  if (file.is_version_1_) reader.use_version_1();
  const double time_scale = file.is_version_1_ ? 0 : reader.read_array<double>(1, 1).front();
  if (!(std::abs(time_scale) < 10)) return make_format_error(path);

  file.site_ = {reader.read_examples(header.site_example_count), header.mean_byte_seconds,
                header.job_count, header.log_penalty_scale, time_scale};
  file.directory_ = reader.read_array<char>(header.directory_size, kMaxDirectorySize);
  reader.verify_checksum();
  if (!reader.is_valid()) return make_format_error(path);
  file.examples_offset_ = reader.offset();
  return file;
}

Result<> ModelFile::scan_directory(std::function_ref<bool(const UserEntry&)> visit) const {
  SequentialReader reader(fd_, examples_offset_);
  if (is_version_1_) reader.use_version_1();
  for (std::string_view rest(directory_); !rest.empty();) {
    std::string_view user = consume_until(rest, '\0');
    const auto count = parse_number<std::uint32_t>(consume_until(user, ' '));
    if (!count) return make_format_error(path_);
    if (!visit({user, *count, reader.offset()})) break;
    reader.skip_user(*count);
  }
  return {};
}

Result<> ModelFile::index_users() {
  std::vector<UserEntry> entries;
  const auto scanned = scan_directory([&](const UserEntry& entry) {
    entries.push_back(entry);
    return true;
  });
  if (!scanned || !std::ranges::is_sorted(entries, {}, &UserEntry::user))
    return make_format_error(path_);
  index_ = std::move(entries);
  return {};
}

std::vector<std::string_view> ModelFile::list_indexed_users() const {
  return {std::from_range, index_ | std::views::transform(&UserEntry::user)};
}

auto ModelFile::find_entry(std::string_view user) const -> Result<std::optional<UserEntry>> {
  std::optional<UserEntry> found;
  const auto visit = [&](const UserEntry& entry) {
    if (entry.user == user) found = entry;
    return entry.user < user;
  };
  if (index_.empty()) return scan_directory(visit).transform([&] { return found; });
  const auto entry = std::ranges::lower_bound(index_, user, {}, &UserEntry::user);
  if (entry != index_.end()) visit(*entry);
  return found;
}

Result<predict::UserHistory> ModelFile::read_history(std::string_view user) const {
  const auto found = find_entry(user);
  if (!found) return propagate_error(found);
  const std::optional<UserEntry>& entry = *found;
  if (!entry) return {};
  SequentialReader reader(fd_, entry->offset);
  if (is_version_1_) reader.use_version_1();
  predict::UserHistory history(reader.read_examples(entry->example_count));
  reader.verify_checksum();
  if (!reader.is_valid()) return make_format_error(path_);
  return history;
}

Result<predict::Model> read_model(const Path& file) {
  auto model_file = ModelFile::open(file);
  if (!model_file) return propagate_error(model_file);
  if (const auto indexed = model_file->index_users(); !indexed) return propagate_error(indexed);
  predict::Model model{.site = model_file->site()};
  for (const std::string_view user : model_file->list_indexed_users()) {
    auto history = model_file->read_history(user);
    if (!history) return propagate_error(history);
    model.get_user_history(user) = std::move(*history);
  }
  return model;
}

}  // namespace jobfit
