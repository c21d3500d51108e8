add_executable(example-nearest nearest.cpp)
target_link_libraries(example-nearest PRIVATE ortune::io)

add_executable(example-code-search code_search/main.cpp)
target_link_libraries(example-code-search PRIVATE ortune::io)

add_executable(example-dictation dictation/main.cpp)
target_link_libraries(example-dictation PRIVATE ortune::io)

add_executable(example-chess chess/main.cpp)
target_link_libraries(example-chess PRIVATE ortune::io Threads::Threads)

add_executable(example-similarity c/similarity.c)
target_link_libraries(example-similarity PRIVATE ortune::ortune)
