#pragma once

#include <dlfcn.h>

#include "base/result.hpp"

namespace jobfit {

// A library that is loaded on first use and never unloaded. Linking DuckDB and libcurl would add 15
// ms to every command. dlopen searches the program's RUNPATH, so the installation is relocatable.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_LAZY | RTLD_LOCAL)) {
    if (handle_ == nullptr) record_error();
  }

  // Check `status()` before calling the returned function.
  template <class Function>
  Function* find_symbol(const char* name) {
    void* address = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    if (address == nullptr && status_) record_error();
    return reinterpret_cast<Function*>(address);
  }

  const Result<>& status() const { return status_; }

 private:
  void record_error() {
    status_ = make_error("jobfit's installation is incomplete: {}", dlerror());
  }

  void* handle_;
  Result<> status_;
};

}  // namespace jobfit
