#pragma once

#include <curl/curl.h>

#include "base/shared_library.hpp"

namespace jobfit {

struct CurlApi {
  SharedLibrary library{"libcurl.so.4"};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name of a member.
#define JOBFIT_CURL(name)                          \
  std::add_pointer_t<decltype(curl_##name)> name = \
      library.find_symbol<decltype(curl_##name)>("curl_" #name)
  JOBFIT_CURL(easy_init);
  JOBFIT_CURL(easy_setopt);
  JOBFIT_CURL(easy_perform);
  JOBFIT_CURL(easy_getinfo);
  JOBFIT_CURL(easy_strerror);
  JOBFIT_CURL(easy_cleanup);
  JOBFIT_CURL(slist_append);
  JOBFIT_CURL(slist_free_all);
#undef JOBFIT_CURL
  // NOLINTEND(bugprone-macro-parentheses)
};

// Loads the library on first use.
const CurlApi& get_curl();

// For CURLOPT_CAINFO. libcurl's default is a path in its build environment.
const char* find_system_ca_bundle();

}  // namespace jobfit
