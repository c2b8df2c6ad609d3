# Compiler and linker settings for every target.

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "jobfit requires GCC 16 or later, not ${CMAKE_CXX_COMPILER_VERSION}")
endif()

set(CMAKE_CXX_STANDARD 26)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # Scanning defeats ccache and clang-tidy.
add_compile_options(-fPIE) # The same in every target, so that they can share precompiled headers.

# Structs are built with designated initialisers that name only the fields that are known.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:--gc-sections)

# GCC would clear each job's record with `rep stos`, which has more startup latency than memset.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-mstringop-strategy=libcall)
endif()

# conda-forge's GCC writes its lib/ into every RPATH. Its built-in link command does not.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -dumpspecs OUTPUT_VARIABLE specs)
  string(REGEX MATCH "\\*link_command:\n([^\n]+\n)+" link_command "${specs}")
  file(WRITE ${PROJECT_BINARY_DIR}/link.specs "${link_command}\n")
  add_link_options(-specs=${PROJECT_BINARY_DIR}/link.specs)
endif()

# One precompiled copy of the standard headers serves every target.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/standard_headers.cpp CONTENT "")
add_library(standard_headers OBJECT ${PROJECT_BINARY_DIR}/standard_headers.cpp)
target_precompile_headers(
  standard_headers PRIVATE <algorithm> <charconv> <chrono> <expected> <filesystem> <format>
  <functional> <map> <memory> <optional> <ranges> <span> <string> <unordered_map> <variant> <vector>)
