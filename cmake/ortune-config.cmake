# find_package(ortune) gives ortune::ortune and ortune::io. They need no other package.
include(${CMAKE_CURRENT_LIST_DIR}/ortune-targets.cmake)
