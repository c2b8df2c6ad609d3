# A relocatable tree that needs only glibc 2.17, as `cmake --install`, a tarball, a .deb and a
# conda recipe.

set_target_properties(jobfit-full PROPERTIES INSTALL_RPATH $ORIGIN/../../lib/jobfit)
install(TARGETS jobfit DESTINATION bin)
install(TARGETS jobfit-full DESTINATION libexec/jobfit)
install(DIRECTORY hooks DESTINATION share/jobfit USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES packaging/jobfit-watch.sh DESTINATION share/jobfit)
install(FILES packaging/jobfit-agent.service DESTINATION lib/systemd/system)
install(FILES packaging/modulefile DESTINATION share/modulefiles/jobfit RENAME ${PROJECT_VERSION})
install(FILES README.md ARCHITECTURE.md CHANGELOG.md LICENSE DESTINATION share/doc/jobfit)
install(DIRECTORY docs DESTINATION share/doc/jobfit)

install(CODE "set(program $<TARGET_FILE:jobfit-full>)
              set(library_directory ${CMAKE_PREFIX_PATH}/lib)
              set(source_directory ${PROJECT_SOURCE_DIR})")
install(SCRIPT cmake/InstallGenerated.cmake)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/dist)
set(CPACK_PACKAGE_FILE_NAME jobfit-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Makes batch jobs ask for the memory that they need")
set(CPACK_PACKAGE_CONTACT "jobfit maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.17), tzdata")
include(CPack)
configure_file(packaging/recipe.yaml.in recipe.yaml @ONLY)
