#include "store/history/atomic_file_writer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace jobfit {
namespace {

// It is beside the table's directory, because some Parquet readers open every file inside that.
Path get_temporary_path(const Path& path) {
  const Path block = path.parent_path();
  const Path table = block.parent_path();
  return table.parent_path() /
         fmt(".draft-{}-{}", table.filename().native(), block.filename().native());
}

}  // namespace

Result<> make_readable_directory(const Path& directory) {
  if (access(directory.c_str(), F_OK) == 0) return {};
  if (auto parent = make_readable_directory(directory.parent_path()); !parent) return parent;
  if (mkdir(directory.c_str(), 0755) != 0 || chmod(directory.c_str(), 0755) != 0) {
    return make_errno_error("cannot create {}", directory.native());
  }
  return sync_directory(directory.parent_path());
}

Result<> sync_directory(const Path& directory) {
  const auto fd = open_file(directory, O_RDONLY | O_DIRECTORY);
  if (!fd) return propagate_error(fd);
  if (fsync(fd->get()) != 0 && errno != EINVAL) {  // Some file systems do not support it.
    return make_errno_error("cannot write {}", directory.native());
  }
  return {};
}

Result<> create_marker_file(const Path& path) {
  return open_file(path, O_WRONLY | O_CREAT, 0600).and_then([&](const Fd&) {
    return sync_directory(path.parent_path());
  });
}

Result<AtomicFileWriter> AtomicFileWriter::open(const Path& path) {
  return make_readable_directory(path.parent_path())
      .and_then(
          [&] { return open_file(get_temporary_path(path), O_WRONLY | O_CREAT | O_TRUNC, 0600); })
      .transform(
          [&](Fd temporary_file) { return AtomicFileWriter(path, std::move(temporary_file)); });
}

void AtomicFileWriter::remove_temporary_file(const Path& path) {
  unlink(get_temporary_path(path).c_str());
  rmdir(path.parent_path().c_str());  // Fails unless it is empty.
}

AtomicFileWriter::~AtomicFileWriter() {
  if (!temporary_file_) return;
  temporary_file_ = Fd();  // NFS renames an open file instead of unlinking it.
  remove_temporary_file(path_);
}

Result<> AtomicFileWriter::commit() {
  if (fchmod(fd(), 0644) != 0 || fsync(fd()) != 0 ||
      rename(get_temporary_path(path_).c_str(), path_.c_str()) != 0) {
    return make_errno_error("cannot write {}", path_.native());
  }
  temporary_file_ = Fd();
  return sync_directory(path_.parent_path());
}

Result<> AtomicFileWriter::remove() {
  if (unlink(path_.c_str()) != 0) return make_errno_error("cannot remove {}", path_.native());
  return sync_directory(path_.parent_path());
}

}  // namespace jobfit
