add_executable(example-nearest nearest.cpp)
target_link_libraries(example-nearest PRIVATE ortune::io)
