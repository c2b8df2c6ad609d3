# Runs at install time: writes the manual and completions, and bundles the shared libraries.

cmake_policy(VERSION 4.4) # An install script does not inherit the policies of the project.
set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})

function(write_manual format file)
  cmake_path(GET file PARENT_PATH directory)
  file(MAKE_DIRECTORY ${prefix}/${directory})
  execute_process(COMMAND ${program} manual ${format} OUTPUT_FILE ${prefix}/${file}
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()

write_manual(man share/man/man1/jobfit.1)
write_manual(bash share/bash-completion/completions/jobfit)
write_manual(zsh share/zsh/site-functions/_jobfit)
write_manual(fish share/fish/vendor_completions.d/jobfit.fish)

# The hooks and the service call jobfit by absolute path, which is under /usr in a .deb.
if(CMAKE_INSTALL_PREFIX MATCHES "/usr/?$")
  file(GLOB_RECURSE hook_files ${prefix}/share/jobfit/hooks/*)
  execute_process(COMMAND sed -i s,/usr/local/bin/jobfit,/usr/bin/jobfit, ${hook_files}
                          ${prefix}/lib/systemd/system/jobfit-agent.service
                  COMMAND_ERROR_IS_FATAL ANY)
endif()

# These are loaded with dlopen on first use, so they are in no DT_NEEDED entry.
set(dlopen_libraries ${library_directory}/libduckdb.so ${library_directory}/libcurl.so.4)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} LIBRARIES ${dlopen_libraries}
     RESOLVED_DEPENDENCIES_VAR dependencies
     PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|anl|pthread|resolv|util)\\.so)")
file(INSTALL ${dlopen_libraries} ${dependencies} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/jobfit
     FOLLOW_SYMLINK_CHAIN)
execute_process(COMMAND python ${source_directory}/tools/notices.py
                        ${dlopen_libraries} ${dependencies}
                OUTPUT_FILE ${prefix}/share/doc/jobfit/THIRD-PARTY-NOTICES
                COMMAND_ERROR_IS_FATAL ANY)
