# What `cmake --install`, the packages and the wheel hold. Every part finds the others by a relative
# path, so an installation can be moved.

function(ortune_find_libraries_at target path)
  if(APPLE)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "@loader_path/${path}")
  else()
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${path}")
  endif()
endfunction()

file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
ortune_find_libraries_at(ortune-cli ${lib_from_bin})
ortune_find_libraries_at(ortune-io .)
install(TARGETS ortune-cli)
# The worker goes by the library, whatever the system calls that folder.
if(WIN32)
  install(TARGETS ortune-worker)
else()
  install(TARGETS ortune-worker DESTINATION ${CMAKE_INSTALL_LIBDIR}/ortune)
endif()
install(TARGETS ortune ortune-io EXPORT ortune)
if(ORTUNE_BUNDLED)
  install(DIRECTORY ${ORTUNE_BUNDLED}/lib/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/ortune)
  set(notices ${CMAKE_INSTALL_DOCDIR}/bundled)
  if(SKBUILD)
    set(notices ${SKBUILD_METADATA_DIR}/licenses/bundled)
  endif()
  install(DIRECTORY ${ORTUNE_BUNDLED}/licences/ DESTINATION ${notices})
endif()

if(SKBUILD)
  ortune_find_libraries_at(ortune-python ${CMAKE_INSTALL_LIBDIR})
  install(TARGETS ortune-python DESTINATION .)
  return()
endif()

install(DIRECTORY include/ortune TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ortune)
install(EXPORT ortune NAMESPACE ortune:: FILE ortune-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(ortune-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ortune-config.cmake ${PROJECT_BINARY_DIR}/ortune-config-version.cmake
        DESTINATION ${package_folder})
file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/ortune.pc.in ortune.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ortune.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Installs what `ortune manual FORMAT` prints.
function(ortune_install_manual format folder name)
  set(file ${PROJECT_BINARY_DIR}/manual.${format})
  install(CODE "execute_process(COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR}
                                        [[$<TARGET_FILE:ortune-cli>]] manual ${format}
                                OUTPUT_FILE [[${file}]] COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION ${folder} RENAME ${name})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  ortune_install_manual(man ${CMAKE_INSTALL_MANDIR}/man1 ortune.1)
  ortune_install_manual(bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions ortune)
  ortune_install_manual(zsh ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions _ortune)
  ortune_install_manual(fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d ortune.fish)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  if(EXISTS /etc/debian_version)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
  set(CPACK_PACKAGE_FILE_NAME ortune-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_CONTACT "The ortune project")
  set(CPACK_PACKAGE_DESCRIPTION "A library, command line and server over prebuilt ONNX Runtime.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # These are loaded at run time, where no tool can see them.
  string(REGEX MATCH "^[0-9]+" avformat_major ${avformat_VERSION})
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
      "libavformat${avformat_major}, libgif7, libheif1, libtiff6, libwebpdemux2")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, python3-pip, libcairo2, fonts-dejavu-core")
  include(CPack)
endif()
