#include "tasks/rerank/late_rerank.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "tasks/embed_tokens/max_sim.h"
#include "tasks/embed_tokens/token_spec.h"
#include "tasks/list.h"
#include "tasks/rerank/options.h"

namespace ortune {
namespace {

/// A query, which is run when the first of its documents is finished.
class LateQuery {
 public:
  explicit LateQuery(EncodedText input) : input_(std::move(input)) {}

  [[nodiscard]] bool truncated() const { return input_.truncated; }

  const MaxSimQuery& vectors(const Encoder& encoder) {
    const std::scoped_lock lock(mutex_);
    if (vectors_) return *vectors_;
    return vectors_.emplace(encoder.encode(std::array{&std::as_const(input_)})[0],
                            encoder.dimensions());
  }

 private:
  EncodedText input_;
  std::mutex mutex_;
  std::optional<MaxSimQuery> vectors_;
};

class LoadedLateRerank final : public LoadedText {
 public:
  LoadedLateRerank(const Context& context, const TextTask& task, std::string query_prompt,
                   const LoadOptions& options)
      : LoadedText(context, task, options), query_prompt_(std::move(query_prompt)) {}

  [[nodiscard]] Call call(const OptionValues& options) override {
    TextCall with = text().call;
    const auto asked = options.as(RerankTaskOptions{{.truncate = with.truncate}, with.query});
    with.truncate = asked.truncate;
    const TextCall as_query{.kind = TextKind::query,
                            .prompt = asked.instruction.value_or(query_prompt_),
                            .truncate = with.truncate};
    Call made = text_call(with, {}, {{"scored_by", "max_sim"}, {"query_prompt", as_query.prompt}});
    made.prepare = [this, as_query, usual = asked.query, document = made.prepare](
                       Item item, std::optional<std::size_t> index) {
      const std::optional<std::string>& own = task().as<Text>(item).query;
      if (!own && !usual) reject_missing_query();
      const auto query = query_for(own ? *own : usual.value_or(""), as_query);
      auto row = document(std::move(item), index);
      row->truncated = row->truncated || query->truncated();
      dynamic_cast<TextRow&>(*row).make_result = std::make_shared<const TextRow::Finish>(
          [this, query](const TextRow& done) { return score(*query, done); });
      return row;
    };
    return made;
  }

  [[nodiscard]] Tensors answer(TextRow& row) const override { return late_answer(*this, row); }

  [[nodiscard]] std::string describe() const override {
    return fmt::format(R"({{"max_tokens":{}}})", max_tokens());
  }

 private:
  /// The rows of a query share it, for as long as any of them lives.
  std::shared_ptr<LateQuery> query_for(const std::string& query, const TextCall& with) {
    require_utf8(query, "the query");
    const std::scoped_lock lock(queries_mutex_);
    const QueryKey key{with.prompt + query, with.truncate};
    if (auto known = queries_[key].lock()) return known;
    std::erase_if(queries_, [](const auto& each) { return each.second.expired(); });
    EncodedText encoded = text().encode(query, std::nullopt, with);
    if (encoded.truncated) text().limits.allow_cut(with, "the query");
    auto made = std::make_shared<LateQuery>(std::move(encoded));
    queries_[key] = made;
    return made;
  }

  [[nodiscard]] Ranked score(LateQuery& query, const TextRow& row) const {
    const MaxSimQuery& vectors = query.vectors(encoder());
    const float sum = vectors.score(row.output);
    if (!std::isfinite(sum)) reject_not_finite();
    const double mean = sum / static_cast<double>(std::max<std::size_t>(1, vectors.tokens()));
    return {.index = row.index,
            .score = sum,
            .logit = logit_of((1 + mean) / 2),
            .truncated = row.truncated};
  }

  using QueryKey = std::pair<std::string, bool>;
  std::string query_prompt_;
  std::mutex queries_mutex_;
  std::map<QueryKey, std::weak_ptr<LateQuery>> queries_;
};

struct LateRerankTask final : TextTask {
  using TextTask::TextTask;

  [[nodiscard]] GraphUse use() const override {
    GraphUse use = TextTask::use();
    use.key.name = embed_tokens_task().name;
    return use;
  }

  [[nodiscard]] std::vector<std::string> answer_names() const override {
    return late_answer_names();
  }
  [[nodiscard]] std::span<const Limit> limits() const override {
    return embed_tokens_task().limits;
  }
  [[nodiscard]] Measured measure(const Results& reference, const Results& actual) const override {
    return late_quality(reference, actual);
  }

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override {
    return std::make_shared<LoadedLateRerank>(context, *this, query_prompt, options);
  }

  std::string query_prompt;
};

}  // namespace

float logit_of(double probability) {
  const double inside = std::clamp(probability, 1e-38, 1 - 1e-8);
  return static_cast<float>(std::log(inside / (1 - inside)));
}

std::shared_ptr<const Task> open_late_rerank(const Model& model, const TaskRequest& request) {
  const auto options = request.options.as<RerankTaskOptions>();
  if (!options.pair_template.empty()) {
    throw Error(ErrorCode::invalid_argument, "`--pair-template` does not apply to this model",
                "it reads the query and the document apart", "leave it out");
  }
  EmbedSpec spec = token_spec_of(model, {.max_tokens = options.max_tokens,
                                         .force_batching = options.force_batching,
                                         .kind = TextKind::document,
                                         .truncate = options.truncate});
  spec.text.call.query = options.query;
  auto task = std::make_shared<LateRerankTask>(rerank_task(), model, request, std::move(spec.text),
                                               "score");
  task->query_prompt = options.instruction.value_or(spec.prompts.of(TextKind::query));
  return task;
}

}  // namespace ortune
