#pragma once

#include "query/block_partitions.hpp"
#include "store/history/advice_row.hpp"

namespace jobfit {

// The files of one snapshot of a store, and the DuckDB SQL that reads them. It does not load
// DuckDB.
class DuckDbTables {
 public:
  static Result<std::unique_ptr<DuckDbTables>> open(const StoreLayout& store);

  DuckDbTables(Snapshot snapshot, const StoreLayout& store);

  // Denies access to all other files, and creates the stored_* views.
  std::string make_setup_script() const;

  // These three are as in Engine.
  std::vector<Partition> list_partitions() const;
  Path get_cache_stem() const;
  std::string get_jobs_table(std::string_view user) const;

  // Removes the user shards that `sql` reads. Returns false if it reads none.
  bool discard_shards(std::string_view sql) const;

 private:
  struct TableFiles {
    BlockFiles blocks;
    Fd overlay;  // A temporary file, which also supplies the columns that `blocks` lack.
    bool has_overlay_rows = false;
    bool has_uniform_schema = false;
    std::string select_list;

    // `paths` are SQL literals: those of `blocks`, or of parts of them.
    std::string make_query(std::vector<std::string> paths) const;
  };

  // `member` is null for a table without an overlay.
  template <class Row>
  Result<> add_table(StoredTable<Row>& table, std::vector<Row> KeyRows::* member);

  Snapshot snapshot_;
  StoredTable<AdviceRow> advice_;
  Path cache_directory_;  // Empty unless the current user owns the store.
  std::map<std::string_view, TableFiles> tables_;
};

}  // namespace jobfit
