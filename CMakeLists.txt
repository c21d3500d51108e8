cmake_minimum_required(VERSION 3.25)
project(ortune VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "The fastest correct way to run an ONNX model on this machine")
include(GNUInstallDirs)

option(ORTUNE_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(ORTUNE_INSTALL "Add the rules that install and package ortune" ${PROJECT_IS_TOP_LEVEL})
option(ORTUNE_PYTHON "Build the Python module, which needs nanobind" OFF)
option(ORTUNE_OPTIMIZE_BY_LAYER "Override the -O flag with a level for each library" OFF)
set(ORTUNE_BUNDLED "" CACHE PATH "Codecs and notices to install, from scripts/release/libraries.sh")
set(ORTUNE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# The build tree has the shape of an installation, so the library finds its worker the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Option structs are made to be filled in part, by name.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # False alarms inside std::string: GCC bug 105329.
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-dangling-reference)  # It suspects any look-up by a temporary key.
endif()
if(ORTUNE_SANITIZE)
  add_compile_options(-fsanitize=${ORTUNE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${ORTUNE_SANITIZE})
endif()

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)
include(cmake/libraries.cmake)
include(cmake/simd.cmake)
add_subdirectory(src)
if(ORTUNE_PYTHON)
  add_subdirectory(src/python)
endif()
if(ORTUNE_INSTALL)
  include(cmake/install.cmake)
endif()

if(ORTUNE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
