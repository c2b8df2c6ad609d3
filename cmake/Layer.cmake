# jobfit_layer(NAME [USES layer...] [LIBRARIES library...]
#              [FULL_SOURCES glob...] [FULL_LIBRARIES library...])
#
# Builds src/NAME as two static libraries. NAME_full has the sources that match FULL_SOURCES, and
# only jobfit-full links it. NAME has the other sources, and must need no shared library but glibc.
# The include path of a layer has only its own directory and those of the layers that it uses, so
# an include from a higher layer does not compile.
function(jobfit_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES;FULL_SOURCES;FULL_LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main[a-z_]*\\.cpp$")
  set(full_sources)
  foreach(pattern IN LISTS layer_FULL_SOURCES)
    file(GLOB matches CONFIGURE_DEPENDS ${name}/${pattern}.cpp)
    if(NOT matches)
      message(FATAL_ERROR "FULL_SOURCES pattern ${pattern} matches no file in src/${name}")
    endif()
    list(APPEND full_sources ${matches})
  endforeach()
  list(FILTER full_sources EXCLUDE REGEX "/main[a-z_]*\\.cpp$")
  list(REMOVE_ITEM sources ${full_sources})

  set(include_directory ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_directory})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${include_directory}/${name} SYMBOLIC)

  list(TRANSFORM layer_USES APPEND _full OUTPUT_VARIABLE full_layers)
  jobfit_add_library(${name} "${sources}" ${layer_USES} ${layer_LIBRARIES})
  jobfit_add_library(${name}_full "${full_sources}" ${name} ${full_layers} ${layer_FULL_LIBRARIES})
  set_property(TARGET ${name} APPEND PROPERTY INCLUDE_DIRECTORIES ${include_directory})
  target_include_directories(${name} INTERFACE ${include_directory})
endfunction()

# jobfit_add_library(TARGET SOURCES DEPENDENCY...): an interface library if SOURCES is empty.
function(jobfit_add_library target sources)
  if(sources)
    add_library(${target} STATIC ${sources})
    target_link_libraries(${target} PUBLIC ${ARGN})
    target_precompile_headers(${target} REUSE_FROM standard_headers)
  else()
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE ${ARGN})
  endif()
endfunction()
