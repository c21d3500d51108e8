# With CMAKE_UNITY_BUILD, the sources of each folder are compiled as one unit. Most of a file's time
# goes to templates that its neighbours use too, so this is several times as fast from cold. Names
# in unnamed namespaces must therefore differ within a folder.
function(ortune_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Fails the build of `target` if one of `files` includes a header from outside the `allowed` folders.
function(ortune_check_includes target folder files allowed)
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${target}.checked)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${allowed}"
            "-DSUBLAYERS=${ORTUNE_SUBLAYERS}" -DSTAMP=${stamp}
            -P ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake
    DEPENDS ${files}
    COMMENT "Checking the includes of src/${folder}"
    VERBATIM)
  target_sources(${target} PRIVATE ${stamp})
endfunction()

# ortune_layer(<folder> [USES <folder>...] [SEES <folder>...] [LIBRARIES <target>...])
#
# Makes the static library ortune_<folder> from the sources under src/<folder>, less those in
# ORTUNE_SUBLAYERS and those for other systems. Its build fails if one of its files includes a
# header from a folder that it does not use, directly or through another. The folders in SEES
# may be included, but are not linked.
function(ortune_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;SEES;LIBRARIES")
  string(REPLACE "/" "_" name "ortune_${folder}")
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

  add_library(${name} STATIC ${files})
  ortune_compile_by_folder(${name} ${files})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${arg_LIBRARIES})
  set(allowed ${folder} ${arg_SEES})
  foreach(used IN LISTS arg_USES)
    string(REPLACE "/" "_" used_name "ortune_${used}")
    target_link_libraries(${name} PUBLIC ${used_name})
    get_target_property(inherited ${used_name} ORTUNE_ALLOWED)
    list(APPEND allowed ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(${name} PROPERTIES ORTUNE_ALLOWED "${allowed}")
  if(WIN32)
    target_compile_definitions(${name} PRIVATE NOMINMAX WIN32_LEAN_AND_MEAN)
    # A layer that is a front is a client of the DLLs, and imports their API.
    if(NOT folder MATCHES "^(server|interop|cli)$")
      target_compile_definitions(${name} PRIVATE ORTUNE_BUILDING)
    endif()
  endif()

  ortune_check_includes(${name} ${folder} "${files}" "${allowed}")
endfunction()
