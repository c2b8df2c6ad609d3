// Fuzzes the readers of a store's small files, most of which users or agents write.

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "schedulers/sizing_mark.hpp"
#include "services/mail_log.hpp"
#include "store/model_file.hpp"
#include "store/node_status_files.hpp"
#include "store/spool/change_log.hpp"

namespace {

using namespace jobfit;

// A store in the temporary directory, which is removed at exit.
struct TemporaryStore {
  StoreLayout layout{std::filesystem::temp_directory_path() / fmt("jobfit-fuzz-{}", getpid())};

  TemporaryStore() = default;
  TemporaryStore(const TemporaryStore&) = delete;
  TemporaryStore& operator=(const TemporaryStore&) = delete;
  ~TemporaryStore() { remove_all(layout.root); }
};

void write_input(const Path& path, std::string_view text) {
  create_directories(path.parent_path());
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0600).value();
  write_all(file.get(), text, "").value();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const TemporaryStore temporary_store;
  const StoreLayout& store = temporary_store.layout;
  const std::string_view text(data, size);

  const Path status_directory = get_node_status_directory(store, std::nullopt);
  write_input(status_directory / "n2", text);
  std::ignore = read_node_statuses(status_directory);

  const Spool spool(store.root, getuid());
  write_input(spool.directory() / kChangeDirectoryName / "1-u0-0.json", text);
  std::ignore = ChangeLog(spool).read_changes();

  const Path model_path = StoreLayout::get_model_path(store.history());
  write_input(model_path, text);
  std::ignore = read_model(model_path);

  write_input(store.history() / "digests", text);
  if (auto log = MailLog::open(store.root, MailLog::OpenMode::write))
    std::ignore = log->write_tables();

  std::ignore = find_sizing_mark(text);
  return 0;
}
