#pragma once

// The few functions of DuckDB's stable C interface that jobfit calls. They are declared here since
// conda-forge's package has no header.

#include <array>
#include <cstdint>
#include <string_view>

#include "base/shared_library.hpp"

namespace jobfit::duckdb {

using Handle = void*;
using Index = std::uint64_t;

struct QueryResult {  // duckdb_result
  std::array<void*, 6> opaque{};
};

struct String {  // duckdb_string_t: up to 12 bytes are inline, and more are behind `pointer`.
  std::uint32_t size;
  std::array<char, 4> prefix;
  const char* pointer;

  std::string_view view() const {
    return {size <= 12 ? reinterpret_cast<const char*>(this) + sizeof size : pointer, size};
  }
};

// clang-format off
enum class Type {
  boolean = 1, tinyint = 2, bigint = 5, uinteger = 8, ubigint = 9, real = 10,
  double_precision = 11, timestamp = 12, hugeint = 16, varchar = 17, decimal = 19, timestamp_s = 20,
  timestamp_ms = 21, timestamp_ns = 22, timestamp_tz = 31, uhugeint = 32,
};
// clang-format on

// A function that returns int returns 0 on success.
struct Api {
  SharedLibrary library{"libduckdb.so"};

#define JOBFIT_DUCKDB(name, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.find_symbol<__VA_ARGS__>("duckdb_" #name)
  JOBFIT_DUCKDB(create_config, int(Handle*));
  JOBFIT_DUCKDB(set_config, int(Handle, const char*, const char*));
  JOBFIT_DUCKDB(destroy_config, void(Handle*));
  JOBFIT_DUCKDB(open_ext, int(const char*, Handle*, Handle, char**));
  JOBFIT_DUCKDB(close, void(Handle*));
  JOBFIT_DUCKDB(connect, int(Handle, Handle*));
  JOBFIT_DUCKDB(disconnect, void(Handle*));
  JOBFIT_DUCKDB(interrupt, void(Handle));
  JOBFIT_DUCKDB(free, void(void*));
  JOBFIT_DUCKDB(query, int(Handle, const char*, QueryResult*));
  JOBFIT_DUCKDB(prepare, int(Handle, const char*, Handle*));
  JOBFIT_DUCKDB(prepare_error, const char*(Handle));
  JOBFIT_DUCKDB(destroy_prepare, void(Handle*));
  JOBFIT_DUCKDB(prepared_statement_column_count, Index(Handle));
  JOBFIT_DUCKDB(prepared_statement_column_name, char*(Handle, Index));
  JOBFIT_DUCKDB(prepared_statement_column_type, Type(Handle, Index));
  JOBFIT_DUCKDB(execute_prepared_streaming, int(Handle, QueryResult*));
  JOBFIT_DUCKDB(result_error, const char*(QueryResult*));
  JOBFIT_DUCKDB(destroy_result, void(QueryResult*));
  JOBFIT_DUCKDB(fetch_chunk, Handle(QueryResult));
  JOBFIT_DUCKDB(destroy_data_chunk, void(Handle*));
  JOBFIT_DUCKDB(data_chunk_get_size, Index(Handle));
  JOBFIT_DUCKDB(data_chunk_get_vector, Handle(Handle, Index));
  JOBFIT_DUCKDB(vector_get_data, void*(Handle));
  JOBFIT_DUCKDB(vector_get_validity, std::uint64_t*(Handle));
#undef JOBFIT_DUCKDB
};

// Owns a DuckDB object, and calls `destroy` on it in the destructor.
template <class T>
class ScopedHandle {
 public:
  explicit ScopedHandle(void (*destroy)(T*), T handle = {}) : value(handle), destroy_(destroy) {}
  ScopedHandle(const ScopedHandle&) = delete;
  ScopedHandle& operator=(const ScopedHandle&) = delete;
  ~ScopedHandle() { destroy_(&value); }

  T value;

 private:
  void (*destroy_)(T*);
};

}  // namespace jobfit::duckdb
