cmake_minimum_required(VERSION 3.28)
project(jobfit VERSION 0.1.0 LANGUAGES CXX)

include(cmake/Toolchain.cmake)
include(cmake/Layer.cmake)

find_package(CLI11 REQUIRED)
find_package(ftxui REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
find_package(Threads REQUIRED)
find_package(zstd REQUIRED)

add_subdirectory(src)
include(cmake/Package.cmake)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
