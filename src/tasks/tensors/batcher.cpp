#include "ortune/batcher.h"

#include <algorithm>

#include "base/named.h"
#include "pipeline/request_queue.h"
#include "pipeline/rows.h"
#include "tasks/tensors/session_access.h"

namespace ortune {
namespace {

constexpr std::size_t kUsualBatch = 32;

BatcherOptions completed(BatcherOptions options, const Settings& settings) {
  if (options.max_batch == 0) {
    options.max_batch = settings.buckets.empty() ? settings.batch : settings.buckets.back();
  }
  if (options.max_batch == 0) options.max_batch = kUsualBatch;
  if (options.streams == 0) options.streams = settings.streams;
  return options;
}

RowWork work_of(const Session& session) {
  const Loaded& loaded = SessionAccess::loaded(session);
  const GraphInfo& graph = loaded.engine->model().info();
  // The streams are the batcher's, so calls go past the session's own.
  return {
      [session, &loaded](const Tensors& inputs) { return loaded.engine->run(inputs, {}); },
      [&graph](const std::string& name) { return has_batch_axis(*find_named(graph.inputs, name)); },
      [&graph, independent = loaded.independent()](const Tensors& inputs) {
        return independent ? batch_rows(graph, inputs) : 0;
      }};
}

std::size_t common_rows(const Tensors& inputs) {
  const auto rows = [](const NamedTensor& each) {
    return each.tensor.shape().empty() ? 0 : each.tensor.shape()[0];
  };
  const auto agrees = [&](const NamedTensor& each) { return rows(each) == rows(inputs[0]); };
  return !inputs.empty() && std::ranges::all_of(inputs, agrees) ? rows(inputs[0]) : 0;
}

}  // namespace

struct Batcher::Impl : RequestQueue {
  using RequestQueue::RequestQueue;
};

Batcher::Batcher(const Session& session, const BatcherOptions& options)
    : impl_(std::make_shared<Impl>(work_of(session),
                                   completed(options, session.configuration().settings))) {}

Batcher::Batcher(Compute compute, const BatcherOptions& options)
    : impl_(std::make_shared<Impl>(
          RowWork{std::move(compute), [](const std::string&) { return true; }, common_rows},
          completed(options, {}))) {}

std::future<Tensors> Batcher::submit(Request request) const {
  const auto promise = std::make_shared<std::promise<Tensors>>();
  std::future<Tensors> future = promise->get_future();
  const auto done = [promise](Tensors outputs, std::exception_ptr error) {
    if (error) {
      promise->set_exception(std::move(error));
    } else {
      promise->set_value(std::move(outputs));
    }
  };
  impl_->submit(std::move(request), done, true);
  return future;
}

bool Batcher::try_submit(Request request, Done done) const {
  return impl_->submit(std::move(request), std::move(done), false);
}

void Batcher::close() const { impl_->close(); }

BatcherStats Batcher::stats() const { return impl_->stats(); }

}  // namespace ortune
