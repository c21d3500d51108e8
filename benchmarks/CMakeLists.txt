add_executable(ortune-overheads EXCLUDE_FROM_ALL overheads.cpp)
ortune_link_objects(ortune-overheads ${ORTUNE_CORE})

add_executable(ortune-peak EXCLUDE_FROM_ALL peak.cpp)
target_link_libraries(ortune-peak PRIVATE ortune_kernels)

add_custom_target(ortune-benchmarks DEPENDS ortune-cli ortune-overheads ortune-peak ortune-token-ids)
if(ORTUNE_PYTHON)
  add_dependencies(ortune-benchmarks ortune-python)
endif()
