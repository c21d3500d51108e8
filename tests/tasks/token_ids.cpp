// Prints the token ids of each text in a file, for test_tokenizer.py to compare.

#include <iostream>

#include "ortune/embedder.h"
#include "ortune/io.h"

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  const ortune::Context context;
  const ortune::Embedder embedder(context, ortune::Model::open(context, argv[1]),
                                  {.max_tokens = std::stoi(argv[3])});
  for (ortune::TextReader reader(context, argv[2]); const auto text = reader.next();) {
    for (const auto id : embedder.tokenize(*text)) std::cout << id << ' ';
    std::cout << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
