// Puts the tokenizer in reach of Python tests and benchmarks. It takes the path of a
// tokenizer.json, and answers each line of JSON on standard input with one of its own.

#include <ctime>
#include <fstream>
#include <iostream>
#include <sstream>

#include "media/tokenizer/tokenizer.h"
#include "ortune/error.h"

namespace {

using ortune::Json;
using ortune::Tokenizer;

Tokenizer load(const char* path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return Tokenizer::parse(text.view());
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

Json measure(const char* path, const std::vector<std::string>& texts, std::size_t max_tokens) {
  const double start = cpu_seconds();
  const Tokenizer tokenizer = load(path);
  const double loaded = cpu_seconds();
  std::size_t tokens = 0;
  for (const std::string& text : texts) tokens += tokenizer.encode(text, max_tokens).ids.size();
  return {{"load", loaded - start}, {"encode", cpu_seconds() - loaded}, {"tokens", tokens}};
}

ortune::Truncation strategy_named(const std::string& name) {
  if (name == "only_first") return ortune::Truncation::only_first;
  if (name == "only_second") return ortune::Truncation::only_second;
  return ortune::Truncation::longest_first;
}

Json answer(const Tokenizer& tokenizer, const Json& request) {
  if (request.contains("ids")) {
    const ortune::TokenIds ids = request.at("ids");
    return Json::array({tokenizer.decode(ids, ortune::SpecialTokens::keep),
                        tokenizer.decode(ids, ortune::SpecialTokens::skip)});
  }
  const std::string text = request.at("text");
  const std::size_t max_tokens = request.at("max_tokens");
  if (!request.contains("second")) return tokenizer.encode(text, max_tokens).ids;
  const auto pair = tokenizer.encode_pair(text, request.at("second").get<std::string>(), max_tokens,
                                          strategy_named(request.at("strategy")));
  return Json::array({pair.ids, pair.type_ids});
}

Json describe(const ortune::Error& error) {
  return {{"error", to_string(error.code())}, {"message", error.what()}};
}

void print(const Json& reply) {
  std::cout << reply.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  try {
    const Tokenizer tokenizer = load(argv[1]);
    for (std::string line; std::getline(std::cin, line);) {
      const Json request = Json::parse(line);
      try {
        print(request.contains("measure")
                  ? measure(argv[1], request.at("measure"), request.at("max_tokens"))
                  : answer(tokenizer, request));
      } catch (const ortune::Error& error) {
        print(describe(error));
      }
    }
  } catch (const ortune::Error& error) {
    print(describe(error));
    return 1;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
