#pragma once

// A task goes from raw input to an answer. It has three parts:
//
//   TaskSpec     what holds for every model: one row of tasks/list.cpp
//   Task         one model's files and options, resolved; it loads no runtime
//   LoadedTask   that model, loaded, with its pipeline

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "media/tokenizer/placed_token.h"
#include "ortune/chunks.h"
#include "ortune/model.h"
#include "ortune/session.h"
#include "pipeline/pipeline.h"
#include "plan/graph_use.h"
#include "schema/options.h"
#include "tasks/item.h"
#include "tasks/quality.h"

namespace ortune {

class Task;
class LoadedTask;
struct Classes;

/// How items come to share a call of the graph.
enum class Batching {
  rows,    ///< An item is a call already. It may be cut along its first axis, if rows are
           ///< independent.
  items,   ///< Items of one size are stacked, `batch` at a time.
  tokens,  ///< Items are sorted by length, and grouped within `batch_tokens`.
  steps,   ///< Up to `batch` items are decoded together, over many calls of the graph.
};

/// For Batching::steps. With more rows, a step's time is all in their own keys and values, and only
/// memory grows.
inline constexpr int kMostDecoded = 32;

inline int decoded_together(const Settings& settings) {
  return settings.batch > 0 ? std::min(settings.batch, kMostDecoded) : kMostDecoded / 2;
}

/// How well a model's files match a task, from worst to best.
enum class TaskFit {
  none,      ///< It may still be asked for, by name or by its inputs.
  any,       ///< The task runs every model.
  likely,    ///< If the task then fails to open, the one that runs every model is taken.
  specific,  ///< The same, but the files say more for this task than for a likely one.
  certain,
};

/// One graph of a model.
struct Module {
  /// As in Rewrite::module: empty for a model of one graph. Graphs of one role are rewritten alike.
  std::string role;
  Model model;
  bool steps = false;  ///< It is a decoder, which runs on one token at a time.
  bool minor = false;  ///< It takes far less time than the main graph.
};

/// What a caller wants of a model. It is all that a child process needs to open the same task.
struct TaskRequest {
  std::string name;  ///< Of a task or its command. Empty: by the inputs, options and model's files.
  /// The task must have each of these, so they rule other tasks out.
  OptionValues options;
  /// From `ortune.toml`, or flags for several models. A task takes those that it has.
  OptionValues defaults;
  std::vector<InputKind> inputs;  ///< The task must take each of these.
  ShapeRanges ranges;             ///< A named dimension with one size is fixed in the graph.
  /// Nobody uses the answers, so what neither the options nor the model's files say may be assumed.
  bool only_times = false;
};

struct TaskSpec {
  std::string_view name;        ///< As plans and `--task` spell it.
  std::string_view command;     ///< The CLI command that runs it. Tasks may share one.
  std::string_view class_name;  ///< In C++ and Python.
  std::string_view noun;        ///< What speeds count, in the singular: `text`.
  std::vector<InputKind> inputs;
  ResultKind result;
  Batching batching;
  const Schema* options;

  /// How near some answers are to the reference's, and how near `close` and `fast` must be.
  /// `measure` is null where it depends on the model, and Task::measure() is overridden.
  Measured (*measure)(const Results& reference, const Results& actual) = nullptr;
  std::vector<Limit> limits;

  /// `options` has those of every task.
  TaskFit (*fits)(const Model& model, const OptionValues& options);
  /// `request` has its defaults merged into its options. Throws if the model does not fit.
  std::shared_ptr<const Task> (*open)(const Context& context, const Model& model,
                                      const TaskRequest& request);
  /// Finds the graphs that go with `model`. The main graph is last. Null for a task of one graph.
  std::vector<Module> (*modules)(const Context& context, const Model& model,
                                 const OptionValues& options) = nullptr;
  /// Whether Task::for_trials() can turn another kind of input into its own, for this model.
  bool (*converts)(const Model& model, InputKind kind) = nullptr;
};

struct Companion {
  const TaskSpec* spec;
  std::string_view suffix;  ///< Tells its name from the model's.
};

struct LoadOptions {
  SessionOptions session;
  /// By role: a module's own providers, shapes and settings, in the place of the main graph's.
  std::map<std::string, SessionOptions> modules;
  Callers callers = Callers::one;
  /// Batch as the settings say, without probing whether that changes answers. For trials, whose
  /// answers the gate checks.
  bool trust_batching = false;
};

/// Held by shared_ptr, and safe to share between threads.
class ORTUNE_API Task : public std::enable_shared_from_this<Task> {
 public:
  Task(const TaskSpec& spec, Model model, TaskRequest request);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  [[nodiscard]] const TaskSpec& spec() const { return spec_; }
  /// The main graph, which plans are keyed on, with any dimensions fixed.
  [[nodiscard]] const Model& model() const { return model_; }
  /// With model(), open_task() makes the same task of it again.
  [[nodiscard]] const TaskRequest& request() const { return request_; }

  /// As TaskSpec::modules; by default, just model().
  [[nodiscard]] virtual std::vector<Module> modules() const { return {{.model = model_}}; }
  /// The plan key, default settings, sample inputs and limits. It must not outlive the task.
  [[nodiscard]] virtual GraphUse use() const = 0;
  /// The names in Row::answer(), which a gate may set limits for.
  [[nodiscard]] virtual std::vector<std::string> answer_names() const = 0;
  /// By default as in spec(). With no limits, lower precision cannot be judged and is not tried.
  [[nodiscard]] virtual Measured measure(const Results& reference, const Results& actual) const;
  [[nodiscard]] virtual std::span<const Limit> limits() const { return spec_.limits; }
  /// Another task that the same model does, and that a server offers beside this one.
  [[nodiscard]] virtual std::optional<Companion> companion() const { return std::nullopt; }
  /// Null unless its answers are classes.
  [[nodiscard]] virtual const Classes* classes() const { return nullptr; }

  /// Plausible items, the same each time. Batching::rows gives one call of `count` rows.
  [[nodiscard]] virtual std::vector<Item> generate(std::size_t count) const = 0;
  /// A user's item as items to time and check, which child processes can be sent: a text without
  /// what lies far past its limit, or long audio in windows. Throws for one that does not fit.
  /// `first` is the first item that the user gave.
  [[nodiscard]] virtual std::vector<Item> for_trials(Item item, const Item& first) const;
  /// As Embedder::chunk(). Throws Error (`invalid_argument`) unless the task embeds texts.
  [[nodiscard]] virtual std::vector<Chunk> chunk(std::string_view text,
                                                 const ChunkOptions& options) const;
  /// As Tokenizer::place() and decode(). Both throw unless the task takes texts.
  [[nodiscard]] virtual std::vector<PlacedToken> tokenize(std::string_view /*text*/,
                                                          bool /*special*/) const {
    reject_item();
  }
  [[nodiscard]] virtual std::string decode(std::span<const std::int32_t> /*ids*/,
                                           bool /*special*/) const {
    reject_item();
  }
  /// A smaller item with the same answer, for keeping many. It skips some preprocessing, so it is
  /// not for timing.
  [[nodiscard]] virtual Item compact(Item item) const { return item; }
  /// The inputs of `module` for as many of `items` as one call takes. There is at least one item.
  [[nodiscard]] virtual Tensors feed(const Model& module, std::span<const Item> items) const = 0;

  [[nodiscard]] virtual std::shared_ptr<LoadedTask> load(const Context& context,
                                                         const LoadOptions& options) const = 0;

  /// Throws Error (`invalid_input`) if `item` is of another kind.
  template <class Kind>
  [[nodiscard]] const Kind& as(const Item& item) const {
    if (const Kind* given = std::get_if<Kind>(&item)) return *given;
    reject_item();
  }
  [[noreturn]] void reject_item() const;

 protected:
  /// The key of this task's plans, with `options` and any head of the graph.
  [[nodiscard]] TaskKey key_with(std::map<std::string, std::string> options) const;

 private:
  const TaskSpec& spec_;
  Model model_;
  TaskRequest request_;
};

/// The prepare stage, with the options of one call. It must not outlive its LoadedTask.
struct Call {
  /// Safe on any thread. Errors name the item by `index`, counted from 0, if there is one. Throws
  /// Error (`invalid_input`) for an item that the task cannot take.
  std::function<std::unique_ptr<Row>(Item item, std::optional<std::size_t> index)> prepare;
  /// A hash of everything that affects the results beyond the `exact` tolerance.
  std::function<std::string()> fingerprint;
  /// As Embedder::chunk(). Empty unless the task embeds texts.
  std::function<std::vector<Chunk>(std::string_view text, const ChunkOptions& options)> chunk;
  std::string prompt;  ///< What goes before each text that is embedded.
};

/// A flag that LoadedTask::call() of an embedder takes besides its options: whether vectors have
/// unit length, whatever the model declares.
inline constexpr const char* kUnitLength = "unit_length";

/// Safe to call from several threads.
class ORTUNE_API LoadedTask : public Stages {
 public:
  [[nodiscard]] const Task& task() const { return *task_; }
  [[nodiscard]] const Configuration& configuration() const { return *configuration_; }
  [[nodiscard]] Pipeline& pipeline() { return *pipeline_; }
  /// `options` beat those that the task was opened with. Only fields that are marked per-call may
  /// be among them. Throws Error (`invalid_argument`) for a value that the model cannot honour.
  [[nodiscard]] virtual Call call(const OptionValues& options) = 0;

  /// What loading resolved, as a JSON object: `dimensions`, `max_tokens`, `labels` and the like.
  [[nodiscard]] virtual std::string describe() const = 0;
  /// The numbers in an embedding, or the number of classes; 0 if unknown or not applicable.
  [[nodiscard]] virtual std::size_t width() const { return 0; }
  /// The names of the classes, by index; empty if there are none.
  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }
  /// The most tokens of a text; 0 for other inputs.
  [[nodiscard]] virtual std::size_t max_tokens() const { return 0; }
  /// For Batching::rows and Batching::items: whether the graph proves, or the caller declares, that
  /// rows do not affect each other. The proof is made when it is first asked for.
  [[nodiscard]] virtual bool has_independent_rows() const { return false; }
  /// For Batching::rows, the session that runs the calls. Else null.
  [[nodiscard]] virtual const Session* session() const { return nullptr; }

  /// Takes `items` through the pipeline.
  void run(const Call& call, std::span<const Item> items, const Pipeline::Sink& sink);
  using Take = std::function<void(std::size_t index, Result result)>;
  /// Runs any number of texts in constant memory, and reports progress under `label`.
  EmbedStats stream(const Call& call, const Embedder::Source& source, const Take& take,
                    const char* label);

 protected:
  /// Finishes a text's row, and adds it to `stats`.
  static Result counted_result(Row& row, EmbedStats& stats);

  explicit LoadedTask(const Task& task) : task_(task.shared_from_this()) {}
  /// A constructor calls this once its graphs are loaded. `configuration` must be a member.
  void start(const Context& context, const Configuration& configuration, const Flow& flow);
  /// For Call::fingerprint. `options` change the results but have no bearing on a plan. They beat
  /// those of the plan's key, and an empty one removes its entry.
  [[nodiscard]] std::string fingerprint(const Model& graph,
                                        const std::map<std::string, std::string>& options) const;

  std::vector<std::string> labels_;

 private:
  std::shared_ptr<const Task> task_;
  const Configuration* configuration_ = nullptr;
  std::unique_ptr<Pipeline> pipeline_;
};

/// Opens and loads one task.
std::shared_ptr<LoadedTask> load_task(const TaskSpec& spec, const Context& context,
                                      const Model& model, const OptionValues& options,
                                      const SessionOptions& session);

/// The same for its public class, which knows the class that it is loaded as.
template <class Loaded, class Options>
std::shared_ptr<Loaded> load_as(const TaskSpec& spec, const Context& context, const Model& model,
                                const Options& options, const SessionOptions& session) {
  return std::static_pointer_cast<Loaded>(
      load_task(spec, context, model, OptionValues::of(options), session));
}

}  // namespace ortune
