// Prints the lines of a file that are closest in meaning to a query:
//   example-nearest hf:Xenova/all-MiniLM-L6-v2 examples/data/sentences.txt "my parcel is missing"

#include <ortune/embedder.h>
#include <ortune/io.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <numeric>

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::cerr << "usage: example-nearest MODEL FILE QUERY\n";
    return 2;
  }
  const ortune::Context context;
  std::vector<std::string> lines;
  for (ortune::TextReader reader(context, argv[2]); auto line = reader.next();) {
    lines.push_back(std::move(*line));
  }

  // This picks up the plan that `ortune tune` saved, if there is one.
  const ortune::Embedder embedder(context, ortune::Model::open(context, argv[1]),
                                  {.normalize = true});
  const ortune::Tensor vectors = embedder.embed(lines);
  const std::vector<float> query = embedder.embed(argv[3]);

  std::vector<std::pair<float, std::string>> ranking;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto vector = vectors.data<float>().subspan(i * query.size(), query.size());
    ranking.emplace_back(std::inner_product(query.begin(), query.end(), vector.begin(), 0.0F),
                         lines[i]);
  }
  std::ranges::sort(ranking, std::greater{});
  ranking.resize(std::min<std::size_t>(ranking.size(), 3));
  for (const auto& [cosine, line] : ranking) std::cout << cosine << '\t' << line << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
