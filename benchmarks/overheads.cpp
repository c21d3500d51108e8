// Prints what Session adds to ONNX Runtime's own call, and what Batcher adds to Session.
//
//   ortune-overheads [NETWORK]
//
// NETWORK is from `lc0 leela2onnx`. Without it, Batcher is timed on a generated one.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <future>
#include <map>
#include <random>

#include "base/clock.h"
#include "base/strings.h"
#include "engine/rewritten.h"
#include "engine/runtime_access.h"
#include "hardware/machine.h"
#include "measure/load.h"
#include "ort/value.h"
#include "ortune/batcher.h"

namespace ortune {
namespace {

constexpr const char* kInput = "/input/planes";
constexpr std::int64_t kPlanes = 112;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Microseconds for a graph of one Relu: the C call with the values it needs, and Session::run().
std::pair<double, double> time_calls(const Context& context) {
  const auto declared = [](const char* name) {
    return Declaration{
        {.name = name, .type = DataType::float32, .shape = std::vector<Dimension>(2)}};
  };
  const Document document{.graph = {.name = "relu",
                                    .inputs = {declared("x")},
                                    .outputs = {declared("y")},
                                    .nodes = {{.op = "Relu", .inputs = {"x"}, .outputs = {"y"}}}},
                          .opsets = {{"", 17}}};
  const Session session(context, model_of(document), {.overrides = {.threads = 1}});
  const Runtime runtime = Runtime::open(context);
  const ort::Library& library = *RuntimeAccess::library(runtime);
  const ort::Api& api = library.api();
  const auto options = library.create(api.ReleaseSessionOptions, api.CreateSessionOptions);
  api.check(api.SetIntraOpNumThreads(options.get(), 1));
  ExternalFiles none;
  const std::string bytes = document.serialise(none);
  const auto handle = library.create(api.ReleaseSession, api.CreateSessionFromArray, library.env(),
                                     bytes.data(), bytes.size(), options.get());

  const Tensors inputs{{"x", Tensor(DataType::float32, {1, 16})}};
  const auto raw = [&] {
    const ort::Value value = ort::wrap(library, inputs[0].tensor);
    const ort::OrtValue* in = value.get();
    ort::OrtValue* out = nullptr;
    const char* x = "x";
    const char* y = "y";
    api.check(api.Run(handle.get(), nullptr, &x, &in, 1, &y, 1, &out));
    api.ReleaseValue(out);
  };
  const auto microseconds = [](const auto& call) {
    const Stopwatch watch;
    for (int i = 0; i < 1000; ++i) call();
    return watch.seconds() * 1000;
  };
  std::vector<double> theirs;
  std::vector<double> ours;
  for (int round = 0; round < 200; ++round) {
    theirs.push_back(microseconds(raw));
    ours.push_back(microseconds([&] { std::ignore = session.run(inputs); }));
  }
  return {median(theirs), median(ours)};
}

/// A chess network of 6 residual blocks of 64 filters, with lc0's names and random weights.
Model generated_network() {
  constexpr std::int64_t kFilters = 64;
  Document document{.graph = {.name = "chess"}, .opsets = {{"", 17}}};
  Graph& graph = document.graph;
  std::mt19937 random;
  const auto weights = [&](Shape shape, std::int64_t inputs) {
    const Tensor tensor(DataType::float32, std::move(shape));
    std::normal_distribution normal(0.0F, 1 / std::sqrt(static_cast<float>(inputs)));
    for (float& each : tensor.mutable_data<float>()) each = normal(random);
    std::string name = "w" + std::to_string(graph.initializers.size());
    graph.initializers[name] = {tensor};
    return name;
  };
  const auto node = [&](const char* op, std::vector<std::string> inputs, Attributes with = {}) {
    std::string name = "v" + std::to_string(graph.nodes.size());
    graph.nodes.push_back(
        {.op = op, .inputs = std::move(inputs), .outputs = {name}, .attributes = std::move(with)});
    return name;
  };
  const auto conv = [&](const std::string& x, std::int64_t from, std::int64_t to,
                        std::int64_t side) {
    return node("Conv", {x, weights({to, from, side, side}, from * side * side)},
                {{"pads", Ints(4, side / 2)}});
  };
  const auto declared = [](const char* name, const Shape& row) {
    std::vector<Dimension> shape{{.name = "batch"}};
    for (const std::int64_t size : row) shape.push_back({.size = size});
    return Declaration{{.name = name, .type = DataType::float32, .shape = shape}};
  };

  graph.inputs = {declared(kInput, {kPlanes, 8, 8})};
  std::string x = node("Relu", {conv(kInput, kPlanes, kFilters, 3)});
  for (int block = 0; block < 6; ++block) {
    const std::string inner = node("Relu", {conv(x, kFilters, kFilters, 3)});
    x = node("Relu", {node("Add", {x, conv(inner, kFilters, kFilters, 3)})});
  }
  const auto head = [&](const char* name, std::int64_t filters, std::int64_t size, const char* op) {
    const std::string squares = node("Flatten", {node("Relu", {conv(x, kFilters, filters, 1)})});
    const std::string sums = node("MatMul", {squares, weights({64 * filters, size}, 64 * filters)});
    graph.nodes.push_back({.op = op, .inputs = {sums}, .outputs = {name}});
    graph.outputs.push_back(declared(name, {size}));
  };
  head("/output/policy", 8, 1858, "Identity");
  head("/output/wdl", 4, 3, "Softmax");
  head("/output/mlh", 2, 1, "Relu");
  return model_of(document);
}

/// Rows a second, while so many threads each make calls of `rows` rows.
double throughput(int threads, std::int64_t rows, const std::function<void(const Tensors&)>& call) {
  wait_until_idle();  // The last session's threads may still be spinning.
  const Stopwatch watch;
  std::vector<std::future<std::int64_t>> callers(threads);
  for (auto& caller : callers) {
    caller = std::async(std::launch::async, [&] {
      const Tensors inputs{{kInput, Tensor(DataType::float32, {rows, kPlanes, 8, 8})}};
      std::int64_t done = 0;
      for (; watch.seconds() < 1; done += rows) call(inputs);
      return done;
    });
  }
  std::int64_t done = 0;
  for (auto& caller : callers) done += caller.get();
  return static_cast<double>(done) / watch.seconds();
}

void time_batcher(const Context& context, const Model& model) {
  constexpr int kRounds = 7;
  const int cores = probe_machine().cores;
  const Session apart(context, model, {.overrides = {.streams = cores}}, Callers::many);
  const Session together(context, model);
  const Batcher batcher(apart);
  std::map<std::pair<int, int>, double> offline;
  double batched = 0;
  for (int round = 0; round < kRounds; ++round) {
    for (const int rows : {8, 32, 128}) {
      offline[{rows, cores}] +=
          throughput(cores, rows, [&](const Tensors& in) { std::ignore = apart.run(in); });
      offline[{rows, 0}] +=
          throughput(1, rows, [&](const Tensors& in) { std::ignore = together.run(in); });
    }
    batched += throughput(64, 1, [&](const Tensors& in) { batcher.submit({in}).get(); });
  }
  const auto best =
      std::ranges::max_element(offline, {}, [](const auto& each) { return each.second; });
  std::printf(R"("offline": %g, "batch": %d, "batcher": %g)", best->second / kRounds,
              best->first.first, batched / kRounds);
}

}  // namespace
}  // namespace ortune

int main(int argc, char** argv) try {
  const ortune::Context context;
  const auto network =
      argc > 1 ? ortune::Model::open(context, argv[1]) : ortune::generated_network();
  const auto [raw, session] = ortune::time_calls(context);
  std::printf(R"({"raw_us": %g, "session_us": %g, )", raw, session);
  ortune::time_batcher(context, network);
  std::puts("}");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
