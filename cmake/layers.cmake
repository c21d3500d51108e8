# A layer is a folder of src/ and a rule for what it may include. libraries.cmake compiles layers.

# Checks the includes of every layer. It compiles nothing, so no unit has to wait for it.
add_custom_target(ortune_includes)

# ortune_layer(<folder> [USES <folder>...] [SEES <folder>...] [LIBRARIES <target>...])
#
# Declares the layer of the files under src/<folder>, less those in ORTUNE_SUBLAYERS and those for
# other systems. The build fails if one of them includes a header from a folder that the layer does
# not use, directly or through another. The folders in SEES may be included, but are not linked.
#
# It sets <folder>_FILES, <folder>_USES, <folder>_LIBRARIES and <folder>_ALLOWED.
function(ortune_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;SEES;LIBRARIES")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  foreach(sublayer IN LISTS ORTUNE_SUBLAYERS)
    if(NOT sublayer STREQUAL folder)
      list(FILTER files EXCLUDE REGEX "/src/${sublayer}/")
    endif()
  endforeach()
  list(FILTER files EXCLUDE REGEX "/simd/.*\\.cpp$")  # See simd.cmake.
  if(WIN32)
    list(FILTER files EXCLUDE REGEX "_posix\\.cpp$")
  else()
    list(FILTER files EXCLUDE REGEX "_windows\\.cpp$")
  endif()

  set(allowed ${folder} ${arg_SEES})
  foreach(used IN LISTS arg_USES)
    list(APPEND allowed ${${used}_ALLOWED})
  endforeach()
  list(REMOVE_DUPLICATES allowed)

  string(REPLACE "/" "_" name ${folder})
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${name}.checked)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${allowed}"
            "-DSUBLAYERS=${ORTUNE_SUBLAYERS}" -DSTAMP=${stamp}
            -P ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake
    DEPENDS ${files}
    COMMENT "Checking the includes of src/${folder}"
    VERBATIM)
  target_sources(ortune_includes PRIVATE ${stamp})

  set(${folder}_FILES ${files} PARENT_SCOPE)
  set(${folder}_USES ${arg_USES} PARENT_SCOPE)
  set(${folder}_LIBRARIES ${arg_LIBRARIES} PARENT_SCOPE)
  set(${folder}_ALLOWED ${allowed} PARENT_SCOPE)
endfunction()
