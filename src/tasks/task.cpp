#include "tasks/task.h"

#include <fmt/format.h>

#include <atomic>
#include <utility>

#include "engine/configure.h"
#include "engine/engine_options.h"
#include "models/model_files.h"
#include "ortune/error.h"

namespace ortune {

Task::Task(const TaskSpec& spec, Model model, TaskRequest request)
    : spec_(spec), model_(std::move(model)), request_(std::move(request)) {}

Measured Task::measure(const Results& reference, const Results& actual) const {
  return spec_.measure(reference, actual);
}

std::vector<Item> Task::for_trials(Item item, const Item& /*first*/) const {
  return {std::move(item)};
}

std::vector<Chunk> Task::chunk(std::string_view /*text*/, const ChunkOptions& /*options*/) const {
  throw Error(ErrorCode::invalid_argument, "`--chunk` is for embedding texts",
              fmt::format("the task here is `{}`", spec_.name), "leave it out");
}

void Task::reject_item() const {
  throw Error(ErrorCode::invalid_input, fmt::format("`{}` cannot take this input", spec_.command),
              fmt::format("this model's task works on {}s", spec_.noun),
              "pass inputs of that kind");
}

TaskKey Task::key_with(std::map<std::string, std::string> options) const {
  if (const auto& head = ModelAccess::head(model_)) options[kHeadKey] = dump_json(*head);
  return {std::string(spec_.name), std::move(options)};
}

void LoadedTask::start(const Context& context, const Configuration& configuration,
                       const Flow& flow) {
  configuration_ = &configuration;
  pipeline_ = std::make_unique<Pipeline>(context, *this, flow);
}

std::string LoadedTask::fingerprint(const Model& graph,
                                    const std::map<std::string, std::string>& options) const {
  TaskKey key = task_->use().key;
  for (const auto& [name, value] : options) {
    key.options.erase(name);
    if (!value.empty()) key.options[name] = value;
  }
  // The copy that has the head attached is named for this release, and the file is not.
  const Model& own = task_->model();
  const bool may_have_head =
      ModelAccess::head(own) || device_of(parse_providers(configuration().providers));
  return fingerprint_of(may_have_head ? own : graph, key, configuration());
}

void LoadedTask::run(const Call& call, std::span<const Item> items, const Pipeline::Sink& sink) {
  pipeline().run(
      items.size(), [&](std::size_t index) { return call.prepare(items[index], index); }, sink);
}

Result LoadedTask::counted_result(Row& row, EmbedStats& stats) {
  ++stats.texts;
  stats.tokens += row.tokens;
  stats.truncated += row.truncated ? 1 : 0;
  return row.finish();
}

EmbedStats LoadedTask::stream(const Call& call, const Embedder::Source& source, const Take& take,
                              const char* label) {
  std::size_t read = 0;
  const auto next = [&]() -> Pipeline::Pending {
    std::optional<std::string> given = source();
    if (!given) return nullptr;
    return [&call, text = std::move(*given), index = read++]() mutable {
      return call.prepare(Text{std::move(text)}, index);
    };
  };
  const Context& context = pipeline().context();
  EmbedStats stats;
  std::atomic<std::size_t> done = 0;
  pipeline().stream(
      next, [&](std::size_t index, Row* row) { take(index, counted_result(*row, stats)); },
      [&](std::size_t count) { context.report({.label = label, .done = done += count}); });
  context.report({.label = label, .done = stats.texts, .finished = true});
  return stats;
}

}  // namespace ortune
