#include "server/token_states.h"

#include "tasks/list.h"

namespace ortune::server {

Service& TokenStates::service() {
  const std::scoped_lock lock(mutex_);
  if (service_) return *service_;
  TaskRequest request = entry_.task->request();
  request.options =
      request.options.with("pooling", {}).with("dimensions", {}).with("normalize", false);
  request.defaults = {};  // Opening the embedder has merged them into the options.
  ModelEntry own{entry_.name,
                 open_task_as(task_named("embed_tokens"), context_, entry_.task->model(), request),
                 entry_.load};
  own.load.session.plan_file.clear();  // It is for the pooled vectors.
  service_ = std::make_unique<Service>(context_, own, batching_);
  loaded_ = true;
  return *service_;
}

}  // namespace ortune::server
