// Answers a question about a source tree: vectors find some candidates, and a cross-encoder picks
// the best of them.
//   example-code-search hf:Xenova/all-MiniLM-L6-v2 RERANKER src "where is the lock file written?"

#include <ortune/embedder.h>
#include <ortune/error.h>
#include <ortune/io.h>
#include <ortune/reranker.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <set>

namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLinesAChunk = 20;
constexpr std::size_t kCandidates = 30;
constexpr std::size_t kAnswers = 5;

struct Chunks {
  std::vector<std::string> places;
  std::vector<std::string> texts;
};

void add_file(const ortune::Context& context, const fs::path& file, Chunks& chunks) try {
  ortune::TextReader reader(context, file, {.format = ortune::TextFormat::text});
  for (std::size_t number = 0; const auto line = reader.next(); ++number) {
    if (number % kLinesAChunk == 0) {
      chunks.places.push_back(file.string() + ':' + std::to_string(number + 1));
      chunks.texts.emplace_back();
    }
    chunks.texts.back() += *line + '\n';
  }
} catch (const ortune::Error& error) {
  std::cerr << error.what() << '\n';
}

Chunks read_tree(const ortune::Context& context, const fs::path& root) {
  const std::set<fs::path> sources{".c",    ".cc", ".cpp", ".go", ".h",
                                   ".java", ".js", ".py",  ".rs", ".ts"};
  Chunks chunks;
  for (auto entry = fs::recursive_directory_iterator(root); entry != fs::end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.')) entry.disable_recursion_pending();
    if (entry->is_regular_file() && sources.contains(entry->path().extension())) {
      add_file(context, entry->path(), chunks);
    }
  }
  return chunks;
}

/// The rows of `vectors` with the largest cosines to `query`; all are of length 1.
std::vector<std::size_t> nearest(const ortune::Tensor& vectors, const std::vector<float>& query) {
  std::vector<float> cosines;
  for (auto rest = vectors.data<float>(); !rest.empty(); rest = rest.subspan(query.size())) {
    cosines.push_back(std::inner_product(query.begin(), query.end(), rest.begin(), 0.0F));
  }
  std::vector<std::size_t> rows(cosines.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::sort(rows, std::greater{}, [&](std::size_t row) { return cosines[row]; });
  rows.resize(std::min(rows.size(), kCandidates));
  return rows;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) {
    std::cerr << "usage: example-code-search EMBEDDER RERANKER FOLDER QUERY\n";
    return 2;
  }
  const ortune::Context context;
  const ortune::Embedder embedder(context, ortune::Model::open(context, argv[1]),
                                  {.normalize = true});
  const ortune::Reranker reranker(context, ortune::Model::open(context, argv[2]));

  const Chunks chunks = read_tree(context, argv[3]);
  const ortune::Tensor index = embedder.as(ortune::TextKind::document).embed(chunks.texts);
  const std::vector<std::size_t> rows =
      nearest(index, embedder.as(ortune::TextKind::query).embed(argv[4]));

  std::vector<std::string> candidates(rows.size());
  std::ranges::transform(rows, candidates.begin(),
                         [&](std::size_t row) { return chunks.texts[row]; });
  std::vector<ortune::Ranked> ranking = reranker.rank(argv[4], candidates);
  ranking.resize(std::min(ranking.size(), kAnswers));
  for (const ortune::Ranked& each : ranking) {
    std::cout << each.score << '\t' << chunks.places[rows[each.index]] << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
