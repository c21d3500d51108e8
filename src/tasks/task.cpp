#include "tasks/task.h"

#include <fmt/format.h>

#include <utility>

#include "engine/configure.h"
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

void Task::reject_item() const {
  throw Error(ErrorCode::invalid_input, fmt::format("`{}` cannot take this input", spec_.command),
              fmt::format("this model's task works on {}s", spec_.noun),
              "pass inputs of that kind");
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
  return fingerprint_of(graph, key, configuration());
}

void LoadedTask::run(const Call& call, std::span<const Item> items, const Pipeline::Sink& sink) {
  pipeline().run(
      items.size(), [&](std::size_t index) { return call.prepare(items[index], index); }, sink);
}

}  // namespace ortune
