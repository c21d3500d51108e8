// Answers a question about a source tree: vectors find some candidates, and a cross-encoder picks
// the best of them.
//   example-code-search hf:Xenova/all-MiniLM-L6-v2 RERANKER src "where is the lock file written?"

#include <ortune/embedder.h>
#include <ortune/folder_reader.h>
#include <ortune/reranker.h>

#include <algorithm>
#include <iostream>
#include <numeric>

namespace {

constexpr std::size_t kTokensAChunk = 256;
constexpr std::size_t kCandidates = 30;
constexpr std::size_t kAnswers = 5;

struct Chunks {
  std::vector<std::string> places;
  std::vector<std::string> texts;
};

Chunks read_tree(ortune::FolderReader files, const ortune::Embedder& embedder) {
  Chunks chunks;
  while (const auto file = files.next()) {
    for (const ortune::Chunk& chunk : embedder.chunk(file->text, {.tokens = kTokensAChunk})) {
      chunks.places.push_back(file->path.string() + ':' + std::to_string(chunk.start_line));
      chunks.texts.push_back(file->text.substr(chunk.begin, chunk.end - chunk.begin));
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

  const ortune::Embedder of_documents = embedder.as(ortune::TextKind::document);
  const Chunks chunks = read_tree(ortune::FolderReader(context, argv[3]), of_documents);
  const ortune::Tensor index = of_documents.embed(chunks.texts);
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
