#include "interop/task_handle.h"

#include <fmt/format.h>

#include <algorithm>

#include "interop/json.h"
#include "interop/options.h"
#include "tasks/list.h"
#include "tasks/lists.h"

namespace ortune::interop {
namespace {

std::shared_ptr<LoadedTask> load_by_name(const Context& context, const Model& model,
                                         const TaskSpec& spec, const OptionValues& options) {
  auto [front, request, values] = model_call(context, model, options, spec.name);
  const auto session = values.as<SessionOptions>();
  request.ranges = session.ranges;
  const Callers callers = front.concurrent ? Callers::many : Callers::one;
  return open_task_as(spec, context, model, request)
      ->load(context, {.session = session, .callers = callers});
}

Tensor embedding_rows(std::size_t count, std::size_t width) {
  return {DataType::float32, {static_cast<std::int64_t>(count), static_cast<std::int64_t>(width)}};
}

}  // namespace

std::string Answers::json() const { return serialised(documents(results)); }

TaskHandle::TaskHandle(const Context& context, const Model& model, std::string_view task,
                       const OptionValues& options)
    : context_(context),
      loaded_(load_by_name(context, model, task_named(task), options)),
      plain_call_(loaded_->call({})) {}

Answers TaskHandle::answer(std::size_t count, const std::function<Item(std::size_t)>& item,
                           const OptionValues& options) const {
  const Call call = options.empty() ? plain_call_ : loaded_->call(options);
  Answers answers;
  if (spec().result == ResultKind::embedding) {
    answers.vectors = embedding_rows(count, loaded_->width());
  }
  const auto take = [&](std::size_t index, Row* row) {
    answers.tokens += row->tokens;
    if (row->truncated) answers.truncated.push_back(index);
    Result result = row->finish();
    if (const auto* vector = std::get_if<Embedding>(&result)) {
      // A call's options may shorten the vectors.
      if (index == 0 && vector->size() != loaded_->width()) {
        answers.vectors = embedding_rows(count, vector->size());
      }
      std::ranges::copy(
          *vector, answers.vectors.mutable_data<float>().subspan(index * vector->size()).begin());
    } else {
      answers.results.push_back(std::move(result));
    }
  };
  loaded_->pipeline().run(
      count, [&](std::size_t index) { return call.prepare(item(index), index); }, take);
  return answers;
}

Tensors TaskHandle::arrays(const Answers& answers) const {
  if (spec().result == ResultKind::embedding) return {{"embeddings", answers.vectors}};
  return joined_arrays(spec().result, answers.results, loaded_->width());
}

std::string TaskHandle::chunks(std::string_view text, const ChunkOptions& limits,
                               const OptionValues& options) const {
  return serialised(
      documents((options.empty() ? plain_call_ : loaded_->call(options)).chunk(text, limits)));
}

void TaskHandle::warn_of_truncation(const Answers& answers) const {
  if (answers.truncated.empty() || warned_.exchange(true)) return;
  context_.log(LogLevel::warning,
               fmt::format("a text was truncated to {} tokens; later ones are not reported",
                           loaded_->max_tokens()));
}

std::string TaskHandle::describe() const {
  Json members = document(loaded_->configuration());
  members["fingerprint"] = plain_call_.fingerprint();
  members.update(Json::parse(loaded_->describe()));
  return serialised(members);
}

}  // namespace ortune::interop
