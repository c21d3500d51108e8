#pragma once

#include <span>
#include <vector>

#include "tasks/quality.h"
#include "tasks/text/loaded_text.h"

namespace ortune {

/// A query's vectors, laid out to be scored against many documents.
class MaxSimQuery {
 public:
  MaxSimQuery(std::span<const float> vectors, std::size_t width);

  /// As max_sim(). `document` holds whole vectors.
  [[nodiscard]] float score(std::span<const float> document) const;
  [[nodiscard]] std::size_t tokens() const { return tokens_; }

 private:
  static constexpr std::size_t kLanes = 16;

  std::size_t width_;
  std::size_t tokens_;
  std::vector<float> blocks_;  ///< `[tokens / kLanes, width, kLanes]`, filled up with zeros.
};

/// What the gate compares: the row's own vectors, and those of its first words as a query. So real
/// texts of one kind check the way of both.
Tensors late_answer(const LoadedText& loaded, const TextRow& row);
inline std::vector<std::string> late_answer_names() { return {"vectors", "query_vectors"}; }

/// From such answers: how alike some of the queries rank all the texts, and the vectors' cosines.
Measured late_quality(const Results& reference, const Results& actual);

}  // namespace ortune
