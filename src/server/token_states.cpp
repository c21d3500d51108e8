#include "server/token_states.h"

#include "tasks/list.h"

namespace ortune::server {

std::unique_ptr<Service> TokenStates::load() const {
  TaskRequest request = entry_.task->request();
  request.options =
      request.options.with("pooling", {}).with("dimensions", {}).with("normalize", false);
  request.defaults = {};  // Opening the embedder has merged them into the options.
  ModelEntry own{entry_.name,
                 open_task_as(task_named("embed_tokens"), context_, entry_.task->model(), request),
                 entry_.load};
  own.load.session.plan_file.clear();  // It is for the pooled vectors.
  return std::make_unique<Service>(context_, own, batching_);
}

void TokenStates::prepare() {
  const std::scoped_lock lock(mutex_);
  try {
    if (!settled_) service_ = load();
  } catch (const Error& error) {
    // Any other cause may pass.
    if (error.code() != ErrorCode::invalid_argument) throw;
    failure_ = std::current_exception();
  }
  settled_ = true;
}

Service& TokenStates::service() {
  prepare();
  if (failure_) std::rethrow_exception(failure_);
  return *service_;
}

}  // namespace ortune::server
