#include "tasks/embed_tokens/max_sim.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/graph.h"
#include "ortune/token_embedder.h"

namespace ortune {
namespace {

Tensor matrix_of(const std::vector<float>& vectors, std::size_t width) {
  return tensor_of(vectors, {static_cast<std::int64_t>(vectors.size() / width),
                             static_cast<std::int64_t>(width)});
}

std::vector<double> scores_against(const Results& answers, std::size_t query) {
  const Tensor& vectors = answers[query][1].tensor;
  const MaxSimQuery laid_out(vectors.data<float>(), static_cast<std::size_t>(vectors.shape()[1]));
  std::vector<double> scores(answers.size());
  std::ranges::transform(answers, scores.begin(), [&](const Tensors& each) {
    return laid_out.score(each[0].tensor.data<float>());
  });
  return scores;
}

}  // namespace

MaxSimQuery::MaxSimQuery(std::span<const float> vectors, std::size_t width)
    : width_(width),
      tokens_(vectors.size() / width),
      blocks_((tokens_ + kLanes - 1) / kLanes * kLanes * width) {
  for (std::size_t token = 0; token < tokens_; ++token) {
    for (std::size_t i = 0; i < width; ++i) {
      blocks_[((((token / kLanes) * width) + i) * kLanes) + (token % kLanes)] =
          vectors[(token * width) + i];
    }
  }
}

float MaxSimQuery::score(std::span<const float> document) const {
  if (document.empty()) return 0;
  double sum = 0;
  for (std::size_t block = 0; block < blocks_.size(); block += width_ * kLanes) {
    std::array<float, kLanes> best{};
    best.fill(-INFINITY);
    for (std::size_t token = 0; token < document.size(); token += width_) {
      std::array<float, kLanes> dots{};
      for (std::size_t i = 0; i < width_; ++i) {
        const float* lanes = &blocks_[block + (i * kLanes)];
        for (std::size_t k = 0; k < kLanes; ++k) dots[k] += document[token + i] * lanes[k];
      }
      for (std::size_t k = 0; k < kLanes; ++k) best[k] = std::max(best[k], dots[k]);
    }
    for (const float each : best) sum += each;
  }
  return static_cast<float>(sum);
}

float max_sim(const Tensor& query, const Tensor& document) {
  const Shape& shape = query.shape();
  if (shape.size() != 2 || document.shape().size() != 2 || shape[1] != document.shape()[1] ||
      shape[1] == 0) {
    throw Error(
        ErrorCode::invalid_argument, "cannot compare these vectors",
        fmt::format("their shapes are {} and {}", to_string(shape), to_string(document.shape())),
        "pass two matrices of one model, as `[tokens, dimensions]`");
  }
  return MaxSimQuery(query.data<float>(), static_cast<std::size_t>(shape[1]))
      .score(document.data<float>());
}

Tensors late_answer(const LoadedText& loaded, const TextRow& row) {
  constexpr std::size_t kQueryTokens = 10;
  const TextSpec& spec = loaded.text();
  const TokenIds& ids = row.input.ids;
  // The first two may be a special token and a marker.
  TokenIds words;
  for (std::size_t i = 2;
       i + row.input.filler + 1 < ids.size() && words.size() < kQueryTokens &&
       std::cmp_less(i + spec.tokenizer.special_tokens(), spec.limits.of(TextKind::query));
       ++i) {
    words.push_back(ids[i]);
  }
  EncodedText query{.ids = spec.tokenizer.layout().fill(words).ids};
  spec.marks_of(TextKind::query).apply(query);
  const std::size_t width = loaded.encoder().dimensions();
  const std::vector<std::string> names = late_answer_names();
  return {
      {names[0], matrix_of(row.output, width)},
      {names[1], matrix_of(loaded.encoder().encode(std::array{&std::as_const(query)})[0], width)}};
}

Measured late_quality(const Results& reference, const Results& actual) {
  const std::size_t queries = std::min<std::size_t>(8, reference.size());
  std::vector<Loss> losses(reference.size());
  for (std::size_t query = 0; query < queries; ++query) {
    const std::vector<Loss> own =
        rank_losses(scores_against(reference, query), scores_against(actual, query));
    for (std::size_t i = 0; i < own.size(); ++i) {
      losses[i].amount += own[i].amount / static_cast<double>(queries);
    }
  }
  Measured measured = cosine_quality(reference, actual);
  measured.add(averaged({{kSpearman, losses}}));
  return measured;
}

}  // namespace ortune
