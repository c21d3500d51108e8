# Compiles the layers into static libraries.
#
# Most of a file's compile time goes to parsing library headers, and to instantiating and optimising
# templates that its neighbours use too. So each library is one unit, the common headers are
# precompiled, and with ORTUNE_OPTIMIZE_BY_LAYER only code that runs per element gets -O2.

set(ORTUNE_PRECOMPILED_HEADERS
  <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <deque> <filesystem> <fstream>
  <functional> <future> <list> <map> <memory> <mutex> <numeric> <optional> <random> <ranges> <set>
  <span> <string> <thread> <unordered_map> <variant> <vector>
  <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)

# Gives `target` the optimisation `level` and the precompiled headers for that level. GCC accepts
# a header that was precompiled at another level, but may then crash.
function(ortune_optimize target level)
  set(flags "")
  set(headers ortune_precompiled)
  if(ORTUNE_OPTIMIZE_BY_LAYER)
    set(flags -${level})
    string(APPEND headers _${level})
  endif()
  target_compile_options(${target} PRIVATE ${flags})
  set_target_properties(${target} PROPERTIES ORTUNE_LEVEL ${level})

  # A library's own flags can make the header unusable. GCC then warns and goes on; Clang fails.
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR NOT CMAKE_UNITY_BUILD)
    return()
  endif()
  if(NOT TARGET ${headers})
    file(CONFIGURE OUTPUT empty.cpp CONTENT "")
    add_library(${headers} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
    set_target_properties(${headers} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
    target_compile_options(${headers} PRIVATE ${flags})
    target_link_libraries(${headers} PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
    target_precompile_headers(${headers} PRIVATE ${ORTUNE_PRECOMPILED_HEADERS})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${headers})
  target_compile_options(${target} PRIVATE -Wno-error=invalid-pch)
endfunction()

# Names in unnamed namespaces must differ within a unit. A Debug build has a unit for each folder,
# which is slower from cold but quicker after an edit. platform/ is always apart, because the
# system's headers define macros with common names.
function(ortune_assign_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(GET folder FILENAME unit)
    if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug" AND NOT unit STREQUAL "platform")
      set(unit ${target})
    endif()
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()

# ortune_library(<O2|O1|Og> <folder>...)
#
# Makes one static library from the layers. It is named ortune_<folder> after the first of them, and
# has such an alias for each of the others. It links what they use.
function(ortune_library level first)
  string(REPLACE "/" "_" name ortune_${first})
  set(layers ${first} ${ARGN})
  add_library(${name} STATIC)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  ortune_optimize(${name} ${level})

  set(used "")
  foreach(layer IN LISTS layers)
    target_sources(${name} PRIVATE ${${layer}_FILES})
    ortune_assign_units(${name} ${${layer}_FILES})
    target_link_libraries(${name} PUBLIC ${${layer}_LIBRARIES})
    list(APPEND used ${${layer}_USES})
    if(NOT layer STREQUAL first)
      string(REPLACE "/" "_" alias ortune_${layer})
      add_library(${alias} ALIAS ${name})
    endif()
  endforeach()
  list(REMOVE_ITEM used ${layers})
  list(REMOVE_DUPLICATES used)
  list(TRANSFORM used REPLACE "/" "_")
  list(TRANSFORM used PREPEND ortune_)
  target_link_libraries(${name} PUBLIC ${used})

  if(WIN32)
    target_compile_definitions(${name} PRIVATE NOMINMAX WIN32_LEAN_AND_MEAN)
    # A front is a client of the DLLs, and imports their API.
    if(NOT first MATCHES "^(server|interop|cli)$")
      target_compile_definitions(${name} PRIVATE ORTUNE_BUILDING)
    endif()
  endif()
endfunction()

# ortune_link_objects(<target> <library>...)
#
# Links all objects of the libraries, the most optimised first. Several units may hold a copy of one
# inline function or template, and the linker keeps the first copy that it meets.
function(ortune_link_objects target)
  foreach(wanted O2 O1 Og)
    foreach(library IN LISTS ARGN)
      get_target_property(level ortune_${library} ORTUNE_LEVEL)
      if(level STREQUAL wanted)
        target_sources(${target} PRIVATE $<TARGET_OBJECTS:ortune_${library}>)
        target_link_libraries(${target} PRIVATE ortune_${library})
      endif()
    endforeach()
  endforeach()
endfunction()
