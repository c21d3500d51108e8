ortune_find_package(GTest "libgtest-dev libgmock-dev" googletest CONFIG)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
find_package(rapidcheck QUIET)
if(NOT rapidcheck_FOUND)
  if("$ENV{CI}" STREQUAL "true")
    message(FATAL_ERROR "RapidCheck was not found; install librapidcheck-dev")
  endif()
  message(WARNING "RapidCheck was not found, so the property tests are left out")
  list(FILTER sources EXCLUDE REGEX "_property_test.cpp$")
endif()

# The command line's library holds main(), so the files that only make text are compiled again.
foreach(name stage_line text tune_quality tune_report tune_words wrap html/chart html/page)
  list(PREPEND sources ${PROJECT_SOURCE_DIR}/src/cli/${name}.cpp)
endforeach()

add_executable(ortune-tests ${sources} support/fixtures.cpp)
# Optimising the tests themselves would double the time that they take to compile.
target_compile_options(ortune-tests PRIVATE -O0)
set_target_properties(ortune-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(ortune-tests PRIVATE .)
# Only these get a path, so that the compiler's cache serves the rest in any checkout.
set_source_files_properties(runtimes/lock_file_test.cpp plan/plan_test.cpp PROPERTIES
  COMPILE_DEFINITIONS ORTUNE_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(ortune-tests PRIVATE ortune_server ortune_workflows ortune_io GTest::gmock_main
                                           $<TARGET_NAME_IF_EXISTS:rapidcheck>)
add_dependencies(ortune-tests ortune-worker)
gtest_discover_tests(ortune-tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300
                                                                     ENVIRONMENT RC_PARAMS=seed=1)

add_executable(ortune-token-ids tasks/token_ids.cpp)
ortune_link_objects(ortune-token-ids base media)
add_executable(ortune-audio-samples io/audio_samples.cpp)
target_link_libraries(ortune-audio-samples PRIVATE ortune::io)

add_executable(ortune-classify-texts capi/classify_texts.c)
target_link_libraries(ortune-classify-texts PRIVATE ortune::ortune)

add_executable(ortune-lower-precision graph/lower_precision.cpp)
target_link_libraries(ortune-lower-precision PRIVATE ortune_config ortune_io)

# Stand-ins for the providers and the hardware that the machine lacks.
add_library(stand-in-runtime MODULE providers/stand_in/runtime.cpp)
target_link_libraries(stand-in-runtime PRIVATE ortune_ort)
add_library(stand-in-nvidia SHARED providers/stand_in/nvidia.cpp)
set_target_properties(stand-in-nvidia PROPERTIES OUTPUT_NAME cudart SOVERSION 13)

# All that ThreadSanitizer looks at, so that its build stays short.
add_executable(ortune-thread-tests EXCLUDE_FROM_ALL
  pipeline/batcher_test.cpp pipeline/pipeline_test.cpp pipeline/streams_test.cpp
  server/server_test.cpp tasks/classifier_test.cpp tasks/embedder_test.cpp tasks/session_test.cpp
  tasks/shared_turns_test.cpp support/fixtures.cpp)
target_include_directories(ortune-thread-tests PRIVATE .)
target_link_libraries(ortune-thread-tests PRIVATE ortune_server ortune_config ortune_io GTest::gmock_main)
target_compile_options(ortune-thread-tests PRIVATE -O0)
# clang-tidy checks these files as part of ortune-tests.
set_target_properties(ortune-thread-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0
                                                     EXPORT_COMPILE_COMMANDS OFF)

# Only the preset `fuzz` links it. Other builds know it so that it is linted.
add_executable(ortune-fuzz EXCLUDE_FROM_ALL fuzz/targets.cpp)
target_link_libraries(ortune-fuzz PRIVATE ortune_server ortune_config ortune_io)
target_link_options(ortune-fuzz PRIVATE -fsanitize=fuzzer)
