#include "server/service.h"

#include "ortune/error.h"

namespace ortune::server {
namespace {

Service tensor_service(const Context& context, const ModelEntry& entry,
                       const BatcherOptions& batching) {
  const Session session(context, entry.model, entry.options.session, Callers::many);
  Service service{.inputs = entry.model.info().inputs,
                  .outputs = entry.model.info().outputs,
                  .configuration = session.configuration(),
                  .fingerprint = session.fingerprint(),
                  .raw = true,
                  .batcher = Batcher(session, batching),
                  .prepare = [](Call call) { return Job{{std::move(call.inputs)}}; }};
  if (session.warm_up()) {
    service.check = [session] {
      if (session.warm_up()) return;
      throw Error(ErrorCode::runtime, "it now fails on the inputs that it was warmed up with", {},
                  "start the server again");
    };
  }
  return service;
}

}  // namespace

ValueInfo declare(const char* name, DataType type, const Shape& sizes, bool optional) {
  std::vector<Dimension> shape;
  for (const std::int64_t size : sizes) {
    shape.push_back(size == kAnySize ? Dimension() : Dimension{size});
  }
  return {.name = name, .type = type, .shape = shape, .optional = optional};
}

Service load_service(const Context& context, const ModelEntry& entry, BatcherOptions batching) {
  batching.express = true;
  const std::string& task = entry.options.task;
  if (task == "embed") return embed_service(context, entry, batching);
  if (task == "rerank") return rerank_service(context, entry, batching);
  if (task == "classify") return classify_service(context, entry, batching);
  if (task == "transcribe") return speech_service(context, entry, batching);
  return tensor_service(context, entry, batching);
}

}  // namespace ortune::server
