# The layers of ARCHITECTURE.md, from the bottom up.

jobfit_layer(base LIBRARIES nlohmann_json::nlohmann_json Threads::Threads dl rt)
jobfit_layer(model USES base)
jobfit_layer(formats USES model FULL_SOURCES * */*
             FULL_LIBRARIES LibArchive::LibArchive pugixml::pugixml simdjson::simdjson)
jobfit_layer(schedulers USES formats
             FULL_SOURCES activity client query_context queue */client */queue */parsers/*)
jobfit_layer(measure USES schedulers)
jobfit_layer(analysis USES schedulers FULL_SOURCES backtest/* cluster/* resize/* simulate/*)
jobfit_layer(net USES base FULL_SOURCES *)
jobfit_layer(store USES analysis FULL_SOURCES history/* parquet/*
             FULL_LIBRARIES zstd::libzstd_shared)
jobfit_layer(query USES store net FULL_SOURCES * */*)
jobfit_layer(services USES measure query
             FULL_SOURCES kept_limit_inspection mail_log digest/* estimate/* ingest/* jobs/* live/*
                          maintenance/* report/* resize/* submit/* workflow/*)
jobfit_layer(render USES services FULL_SOURCES backtest_output cluster_json digest_text job_summary
                                 job_table report_* resource_backtest_output *_screen
             FULL_LIBRARIES ftxui::component pantor::inja)
jobfit_layer(server USES render FULL_SOURCES *)
jobfit_layer(commands USES server LIBRARIES CLI11::CLI11
             FULL_SOURCES all_commands backtest digest doctor estimate ingest jobs manual nodes
                          report report_failures report_impact resize serve sql store store_options
                          submit suggest top watch why)

jobfit_embed_dashboard(render render/bundle.cpp)
set_source_files_properties(commands/dispatch.cpp PROPERTIES COMPILE_DEFINITIONS
                                                             JOBFIT_VERSION="${PROJECT_VERSION}")
# Only the header is used: httplib's CMake target would make every command load OpenSSL.
target_include_directories(net_full SYSTEM PRIVATE ${HTTPLIB_DIRECTORY})
# httplib is on no hot path, and compiles much faster without optimisation.
set_source_files_properties(net/http_server.cpp
                            PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

# Starts on any compute node: it needs glibc 2.17 and nothing else.
add_executable(jobfit commands/main.cpp)
target_link_libraries(jobfit PRIVATE commands)
target_link_options(jobfit PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(jobfit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# A measured script finds these links on PATH before the real launchers.
foreach(launcher srun mpirun mpiexec)
  set(link_directory ${PROJECT_BINARY_DIR}/libexec/jobfit/launchers/${launcher})
  file(MAKE_DIRECTORY ${link_directory})
  file(CREATE_LINK ../../../../bin/jobfit ${link_directory}/${launcher} SYMBOLIC)
endforeach()

add_executable(jobfit-full commands/main_full.cpp)
target_link_libraries(jobfit-full PRIVATE commands_full)
set_target_properties(
  jobfit-full PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/jobfit
                         BUILD_RPATH ${CMAKE_PREFIX_PATH}/lib)

add_custom_target(programs DEPENDS jobfit jobfit-full)
