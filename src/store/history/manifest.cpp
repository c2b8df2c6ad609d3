#include "store/history/manifest.hpp"

#include "base/file_size.hpp"
#include "base/text.hpp"
#include "store/history/table.hpp"

namespace jobfit {
namespace {

Path get_manifest_path(const StoreLayout& store) { return store.history() / "manifest"; }

}  // namespace

// Each line is "SIZE PATH".
Manifest::Manifest(StoreLayout store)
    : store_(std::move(store)), saved_text_(read_file(get_manifest_path(store_)).value_or("")) {
  for (std::string_view line : split(saved_text_, '\n')) {
    if (const auto size = parse_number<std::int64_t>(consume_until(line, ' ')))
      sizes_.emplace(line, Bytes(*size));
  }
}

std::string Manifest::make_key(const Path& file) const {
  return file.native().substr((store_.root / "").native().size());
}

bool Manifest::has_file(const Path& file) const { return sizes_.contains(make_key(file)); }

std::vector<Path> Manifest::find_changed_copies() const {
  const std::string prefix = make_key(store_.users() / "");
  std::vector<Path> files;
  for (const auto& [key, size] : sizes_) {
    if (key.starts_with(prefix) && get_file_size(store_.root / key) != size)
      files.push_back(store_.root / key);
  }
  return files;
}

void Manifest::update_file(const Path& file) {
  if (const auto size = get_file_size(file)) {
    sizes_[make_key(file)] = *size;
  } else {
    sizes_.erase(make_key(file));
  }
}

void Manifest::remove_directory(const Path& directory) {
  const std::string prefix = make_key(directory / "");
  for (auto entry = sizes_.lower_bound(prefix);
       entry != sizes_.end() && entry->first.starts_with(prefix);) {
    entry = sizes_.erase(entry);
  }
}

void Manifest::update_directory(const Path& directory) {
  remove_directory(directory);
  const auto add_table = [&](const auto& table) {
    for (const int block : table.list_blocks().value_or(std::vector<int>()))
      update_file(table.get_block_path(block));
  };
  add_table(StoredTable<JobRow>(directory));
  add_table(StoredTable<MeasurementRow>(directory));
  update_file(StoreLayout::get_model_path(directory));
}

Result<> Manifest::save() {
  std::string text;
  for (const auto& [key, size] : sizes_) text += fmt("{} {}\n", size.count(), key);
  if (text == saved_text_) return {};
  return replace_file(get_manifest_path(store_), text, 0600, Sync::to_disk).transform([&] {
    saved_text_ = std::move(text);
  });
}

}  // namespace jobfit
