# jobfit_embed_dashboard(TARGET SOURCE): bundles web/ into the files that SOURCE names in #embed.
function(jobfit_embed_dashboard target source)
  find_program(NODE node REQUIRED)
  find_program(NPM npm REQUIRED)
  set(web_directory ${PROJECT_SOURCE_DIR}/web)
  set(install_stamp ${web_directory}/node_modules/.package-lock.json)
  set(output_directory ${PROJECT_BINARY_DIR}/dashboard)
  set(outputs ${output_directory}/page.html ${output_directory}/content-security-policy.txt)
  file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web_directory}/src/*)

  add_custom_command(
    OUTPUT ${install_stamp} DEPENDS ${web_directory}/package-lock.json
    WORKING_DIRECTORY ${web_directory}
    COMMAND ${NPM} ci --omit=dev --prefer-offline --loglevel=error)
  add_custom_command(
    OUTPUT ${outputs}
    DEPENDS ${install_stamp} ${web_sources} ${web_directory}/build.mjs
            ${web_directory}/tsconfig.json
    COMMAND ${NODE} ${web_directory}/build.mjs ${output_directory})
  add_custom_target(dashboard DEPENDS ${outputs})
  add_dependencies(${target} dashboard)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${outputs}"
                              COMPILE_OPTIONS --embed-dir=${output_directory})
endfunction()
