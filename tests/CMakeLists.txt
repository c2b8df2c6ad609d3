find_package(GTest REQUIRED)

# Each directory of unit/ tests the layer of the same name, as one program.
file(GLOB suites CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*)
list(REMOVE_ITEM suites support)

add_library(test_support OBJECT unit/support/temporary_directory.cpp)
target_include_directories(test_support PUBLIC unit)
target_compile_options(test_support PUBLIC -O0)
target_link_libraries(test_support PUBLIC base GTest::gmock GTest::gtest_main)
target_precompile_headers(test_support PRIVATE <gmock/gmock.h> <chrono> <expected> <filesystem>
                          <format> <random> <ranges>)

foreach(layer IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS unit/${layer}/*.cpp)
  add_executable(${layer}_test ${sources})
  target_link_libraries(${layer}_test PRIVATE ${layer}_full test_support)
  target_precompile_headers(${layer}_test REUSE_FROM test_support)
  set_target_properties(${layer}_test PROPERTIES BUILD_RPATH ${CMAKE_PREFIX_PATH}/lib)
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
endforeach()
target_compile_definitions(schedulers_test PRIVATE JOBFIT_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")

# Only the sanitize preset can link these.
function(jobfit_fuzzer name)
  add_executable(${name}_fuzz EXCLUDE_FROM_ALL fuzz/${name}.cpp)
  target_link_libraries(${name}_fuzz PRIVATE ${ARGN})
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name}_fuzz PROPERTIES BUILD_RPATH ${CMAKE_PREFIX_PATH}/lib)
endfunction()
jobfit_fuzzer(readers services_full)
jobfit_fuzzer(scripts analysis)
jobfit_fuzzer(output analysis)
jobfit_fuzzer(files query_full measure)
jobfit_fuzzer(store services_full)
jobfit_fuzzer(listings schedulers_full analysis_full)
target_link_options(listings_fuzz PRIVATE LINKER:--allow-multiple-definition)

# Programs whose peak memory is known by construction.
file(GLOB sources CONFIGURE_DEPENDS workloads/*.cpp)
add_executable(workloads ${sources})
target_link_libraries(workloads PRIVATE Threads::Threads rt)
target_link_options(workloads PRIVATE -static-libstdc++ -static-libgcc)

# A stand-in for NVIDIA's management library. Only this target includes nvml.h.
find_path(NVML_DIRECTORY nvml.h PATH_SUFFIXES targets/x86_64-linux/include REQUIRED)
add_library(nvml_stand_in MODULE gpu/nvml_stand_in.cpp)
target_include_directories(nvml_stand_in SYSTEM PRIVATE ${NVML_DIRECTORY})
target_include_directories(nvml_stand_in PRIVATE $<TARGET_PROPERTY:measure,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(nvml_stand_in PRIVATE -fPIC)
target_link_options(nvml_stand_in PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
add_dependencies(workloads nvml_stand_in)
