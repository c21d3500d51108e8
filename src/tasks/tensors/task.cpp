#include "tasks/tensors/task.h"

#include <utility>

#include "base/named.h"
#include "engine/signature.h"
#include "pipeline/generate.h"
#include "plan/ranges.h"
#include "tasks/tensors/feeder.h"
#include "tasks/tensors/options.h"

namespace ortune {
namespace {

/// Nothing is known about the model's rows, so each call runs whole, on all of the threads.
Settings tensor_defaults(int threads, Goal /*goal*/) { return {.threads = threads}; }

struct CallRow final : Row {
  Result finish() override { return std::move(tensors); }
  Tensors answer() override { return std::move(tensors); }

  Tensors tensors;  ///< The inputs, and then the outputs.
};

/// A session that cuts calls spreads them over the streams itself.
Flow tensor_flow(const Settings& settings) {
  const int callers = settings.batch == 0 ? settings.streams : 1;
  return {.streams = callers, .window_items = 64, .windows_ahead = callers == 1 ? 1U : 2U};
}

class LoadedTensors final : public LoadedTask {
 public:
  LoadedTensors(const Context& context, const Task& task, const LoadOptions& options)
      : LoadedTask(task), session_(context, task.model(), options.session, options.callers) {
    start(context, session_.configuration(), tensor_flow(session_.configuration().settings));
  }

  [[nodiscard]] std::string describe() const override { return "{}"; }
  [[nodiscard]] bool has_independent_rows() const override {
    return SessionAccess::loaded(session_).independent();
  }
  [[nodiscard]] const Session* session() const override { return &session_; }

  [[nodiscard]] Call call(const OptionValues& /*options*/) override {
    return {[this](const Item& item, std::optional<std::size_t> /*index*/) {
              auto row = std::make_unique<CallRow>();
              row->tensors = task().as<Tensors>(item);
              return row;
            },
            [this] { return session_.fingerprint(); }};
  }

  std::vector<Batch> batch(std::span<const std::size_t> costs, bool /*others_busy*/) override {
    return batches_in_order(costs.size(), 1);
  }

  void run_batch(std::span<Row* const> rows) override {
    Tensors& tensors = dynamic_cast<CallRow&>(*rows[0]).tensors;
    tensors = session_.run(tensors);
  }

 private:
  Session session_;
};

class TensorsTask final : public Task {
 public:
  TensorsTask(const Model& model, const TaskRequest& request, Feeder feeder)
      : Task(tensors_task(), model, request), feeder_(std::move(feeder)) {}

  [[nodiscard]] GraphUse use() const override { return tensors_use(model(), request().ranges); }
  [[nodiscard]] std::vector<std::string> answer_names() const override {
    return names_of(model().info().outputs);
  }

  [[nodiscard]] std::vector<Item> generate(std::size_t count) const override {
    const GraphInfo& graph = model().info();
    return {generate_inputs(graph, Ranges::resolve(graph, request().ranges),
                            static_cast<std::int64_t>(count))};
  }

  [[nodiscard]] std::vector<Item> for_trials(Item item, const Item& /*first*/) const override {
    if (auto* clip = std::get_if<Clip>(&item)) {
      clip->samples = clip->samples.rows(0, std::min(clip->samples.size(), kTrialSamples));
    }
    if (feeder_ && !std::holds_alternative<Tensors>(item)) item = feeder_({&item, 1});
    check_inputs(model().info(), as<Tensors>(item));
    return {std::move(item)};
  }

  [[nodiscard]] Tensors feed(const Model& /*module*/, std::span<const Item> items) const override {
    return as<Tensors>(items[0]);
  }

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override {
    return std::make_shared<LoadedTensors>(context, *this, options);
  }

 private:
  Feeder feeder_;  ///< Empty unless the user's inputs are texts, pictures or audio.
};

std::shared_ptr<const Task> open_tensors(const Context& context, const Model& model,
                                         const TaskRequest& request) {
  const InputKind kind = request.inputs.empty() ? InputKind::tensors : request.inputs[0];
  return std::make_shared<TensorsTask>(
      model, request, kind == InputKind::tensors ? Feeder() : feeder_for(context, model, kind));
}

}  // namespace

const TaskSpec& tensors_task() {
  static const TaskSpec spec{.name = "tensors",
                             .command = "run",
                             .class_name = "Session",
                             .noun = "row",
                             .inputs = {InputKind::tensors},
                             .result = ResultKind::tensors,
                             .batching = Batching::rows,
                             .options = &schema_of<TensorsTaskOptions>(),
                             .measure = tensor_quality,
                             .limits = {{kCosine, "cosine", &Gate::min_cosine, 0.999, 0.99}},
                             .fits = [](const Model&, const OptionValues&) { return TaskFit::any; },
                             .open = open_tensors,
                             .converts = has_feeder};
  return spec;
}

GraphUse tensors_use(const Model& model, const ShapeRanges& ranges) {
  GraphUse use{{std::string(tensors_task().name)}, tensor_defaults};
  use.sample = [=] {
    return generate_inputs(model.info(), Ranges::resolve(model.info(), ranges), 1);
  };
  return use;
}

}  // namespace ortune
