#include "workflows/probe.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "base/worker_client.h"
#include "engine/engine.h"
#include "graph/probe_graph.h"
#include "ortune/error.h"
#include "tune/gate.h"

namespace ortune {

std::string probe(const Context& context, const std::filesystem::path& runtime,
                  const ProviderChoice& provider) {
  // Long enough for a driver to compile PTX.
  constexpr double kTimeoutSeconds = 120;
  try {
    WorkerClient(context).call(
        kProbe, {{"runtime", runtime.string()}, {"provider", provider.text()}}, kTimeoutSeconds);
    return {};
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    if (error.code() == ErrorCode::crashed) return "it crashed: " + error.cause();
    return error.code() == ErrorCode::timeout ? "it hung: " + error.cause() : error.cause();
  }
}

Json run_probe(const Context& context, const Json& request) {
  const ProviderChoice provider = ProviderChoice::parse(request.at("provider").get<std::string>());
  const ProbeGraph graph = make_probe_graph();
  Engine engine(context, Runtime::open(context, request.at("runtime").get<std::string>()),
                Model::from_bytes(graph.model), {.providers = {provider}, .profile = true});
  const Tensors outputs = engine.run(graph.inputs, {});
  const auto fail = [](const std::string& cause) {
    return Error(ErrorCode::provider, "the probe failed", cause);
  };
  // Fast convolution algorithms have small rounding errors, even on integers.
  const Judgement judgement =
      judge({.max_relative_error = 1e-3}, {graph.expected}, {.batched = {outputs}});
  if (!judgement.failure.empty()) throw fail("it gave wrong numbers: " + judgement.failure);
  for (const auto& call : engine.end_profile()) {
    for (const NodeRun& node : call.nodes) {
      const bool computes = contains(node.op, "Conv") || contains(node.op, "MatMul");
      if (computes && node.provider == kCpu.name && provider.spec != &kCpu) {
        throw fail(fmt::format("it starts, but left {} to the CPU", node.op));
      }
    }
  }
  return {};
}

}  // namespace ortune
