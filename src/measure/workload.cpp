#include "measure/workload.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <utility>

#include "pipeline/rows.h"
#include "pipeline/streams.h"

namespace ortune {
namespace {

class TextWorkload final : public Workload {
 public:
  /// Gives a row for each text.
  using Compute = std::function<Tensor(std::span<const std::string>)>;

  TextWorkload(Configuration configuration, const char* output, Compute compute,
               std::vector<std::string> texts, std::size_t call_size)
      : configuration_(std::move(configuration)),
        output_(output),
        compute_(std::move(compute)),
        size_(texts.size()),
        call_size_(call_size == 0 ? size_ : call_size),
        twice_(std::move(texts)) {
    twice_.resize(2 * size_);
    std::copy_n(twice_.begin(), size_, twice_.begin() + static_cast<std::ptrdiff_t>(size_));
  }

  std::size_t run(Slice slice) override {
    for (std::size_t done = 0; done < slice.count; done += size_) {
      embed(std::span(twice_).subspan(slice.first % size_, std::min(size_, slice.count - done)));
    }
    return slice.count;
  }

  std::vector<Tensors> answer(const std::vector<std::size_t>& units) override {
    std::vector<std::string> texts(units.size());
    std::ranges::transform(units, texts.begin(), [&](std::size_t unit) { return twice_[unit]; });
    std::vector<Tensors> answers;
    for (const Tensor& vectors : embed(texts)) {
      for (std::size_t row = 0; std::cmp_less(row, vectors.shape()[0]); ++row) {
        answers.push_back({{output_, vectors.rows(row, 1)}});
      }
    }
    return answers;
  }

  [[nodiscard]] const Configuration& configuration() const override { return configuration_; }

 private:
  std::vector<Tensor> embed(std::span<const std::string> texts) {
    std::vector<Tensor> results;
    for (std::size_t first = 0; first < texts.size(); first += call_size_) {
      results.push_back(compute_(texts.subspan(first, std::min(call_size_, texts.size() - first))));
    }
    return results;
  }

  Configuration configuration_;
  const char* output_;
  Compute compute_;
  std::size_t size_;
  std::size_t call_size_;
  std::vector<std::string> twice_;  ///< So that a slice that goes round is still contiguous.
};

int callers_of(const Settings& settings, bool has_rows) {
  return settings.batch == 0 || !has_rows ? settings.streams : 1;
}

class TensorWorkload final : public Workload {
 public:
  TensorWorkload(Session session, const Model& model, std::vector<Tensors> calls, bool count_rows)
      : session_(std::move(session)),
        calls_(std::move(calls)),
        callers_(callers_of(session_.configuration().settings, count_rows)),
        threads_(callers_) {
    for (const Tensors& call : calls_) {
      items_.push_back(count_rows ? batch_rows(model.info(), call) : 1);
    }
  }

  std::size_t run(Slice slice) override {
    std::atomic<std::size_t> next = 0;
    std::atomic<std::size_t> items = 0;
    threads_.run(static_cast<std::size_t>(callers_), [&](std::size_t /*caller*/) {
      for (std::size_t i = next++; i < slice.count; i = next++) {
        const std::size_t unit = (slice.first + i) % calls_.size();
        std::ignore = session_.run(calls_[unit]);
        items += items_[unit];
      }
    });
    return items;
  }

  std::vector<Tensors> answer(const std::vector<std::size_t>& units) override {
    std::vector<Tensors> answers(units.size());
    threads_.run(units.size(), [&](std::size_t i) { answers[i] = session_.run(calls_[units[i]]); });
    return answers;
  }

  [[nodiscard]] const Configuration& configuration() const override {
    return session_.configuration();
  }

 private:
  Session session_;
  std::vector<Tensors> calls_;
  std::vector<std::size_t> items_;
  int callers_;
  Streams threads_;
};

}  // namespace

std::unique_ptr<Workload> text_workload(const Embedder& embedder, std::vector<std::string> texts,
                                        std::size_t call_size) {
  const auto compute = [embedder](std::span<const std::string> some) {
    EmbedStats stats;  // Takes the place of a warning.
    return embedder.embed(some, &stats);
  };
  return std::make_unique<TextWorkload>(embedder.configuration(), kEmbeddingOutput, compute,
                                        std::move(texts), call_size);
}

std::unique_ptr<Workload> rerank_workload(const Reranker& reranker, std::string query,
                                          std::vector<std::string> texts, std::size_t call_size) {
  const auto compute = [reranker, query = std::move(query)](std::span<const std::string> some) {
    Tensor rows(DataType::float32, {std::ssize(some), 2});
    EmbedStats stats;
    for (const Ranked& each : reranker.score(query, some, &stats)) {
      rows.mutable_data<float>()[2 * each.index] = each.logit;
      rows.mutable_data<float>()[(2 * each.index) + 1] = 1;
    }
    return rows;
  };
  return std::make_unique<TextWorkload>(reranker.configuration(), kScoreOutput, compute,
                                        std::move(texts), call_size);
}

std::unique_ptr<Workload> tensor_workload(const Session& session, const Model& model,
                                          std::vector<Tensors> calls, bool count_rows) {
  return std::make_unique<TensorWorkload>(session, model, std::move(calls), count_rows);
}

}  // namespace ortune
