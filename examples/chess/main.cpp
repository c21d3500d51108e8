// Search threads evaluate positions through a Batcher, as a chess engine's would.
//
//   example-chess NETWORK POSITIONS [SECONDS]
//
// NETWORK is from `lc0 leela2onnx`. tune_network.py saves POSITIONS, and the plan that this uses.

#include <ortune/batcher.h>
#include <ortune/io.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <future>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::int64_t kMoves = 1858;
constexpr const char* kPlanes = "/input/planes";
constexpr const char* kPolicy = "/output/policy";
constexpr const char* kWdl = "/output/wdl";
constexpr const char* kValue = "/output/value";

/// One for each search thread. Answers are written straight into its buffers.
class Evaluator {
 public:
  Evaluator(ortune::Batcher batcher, bool has_wdl)
      : batcher_(std::move(batcher)),
        outputs_{{kPolicy, ortune::Tensor(ortune::DataType::float32, {1, kMoves})},
                 {has_wdl ? kWdl : kValue,
                  ortune::Tensor(ortune::DataType::float32, {1, has_wdl ? 3 : 1})}} {}

  /// Returns the value for the side to move, from -1 to 1. An engine would also read the policy at
  /// its legal moves.
  [[nodiscard]] float evaluate(const ortune::Tensor& planes) const {
    batcher_.submit({.inputs = {{kPlanes, planes}}, .outputs = outputs_}).get();
    const auto value = outputs_[1].tensor.data<float>();
    return value.size() == 3 ? value[0] - value[2] : value[0];
  }

 private:
  ortune::Batcher batcher_;
  ortune::Tensors outputs_;
};

ortune::Tensor read_positions(const std::string& path) {
  const ortune::Tensors arrays = ortune::read_arrays(path);
  if (arrays.size() != 1 || arrays[0].tensor.shape().size() != 4 || arrays[0].tensor.size() == 0) {
    throw std::runtime_error(path + " must hold one array of [positions, 112, 8, 8]");
  }
  return arrays[0].tensor;
}

/// Prints a row of the table.
void search(const ortune::Session& session, bool has_wdl, const ortune::Tensor& positions,
            std::size_t threads, std::chrono::duration<double> duration) {
  const ortune::Batcher batcher(session);
  const auto count = static_cast<std::size_t>(positions.shape()[0]);
  const auto start = Clock::now();
  std::vector<std::future<void>> searches(threads);
  for (std::size_t first = 0; auto& each : searches) {
    each = std::async(std::launch::async, [&, next = first++]() mutable {
      const Evaluator evaluator(batcher, has_wdl);
      do {
        std::ignore = evaluator.evaluate(positions.rows(next % count, 1));
        next += threads;
      } while (Clock::now() - start < duration);
    });
  }
  for (auto& each : searches) each.get();
  const std::chrono::duration<double> taken = Clock::now() - start;
  batcher.close();
  const ortune::BatcherStats stats = batcher.stats();
  const auto rows = static_cast<double>(stats.rows);
  std::printf("%7zu %11.1f %12.0f\n", threads, rows / static_cast<double>(stats.batches),
              rows / taken.count());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 4) {
    std::fputs("usage: example-chess NETWORK POSITIONS [SECONDS]\n", stderr);
    return 2;
  }
  const std::chrono::duration<double> duration(argc > 3 ? std::stod(argv[3]) : 2);
  const ortune::Tensor positions = read_positions(argv[2]);
  const ortune::Context context;
  const auto model = ortune::Model::open(context, argv[1]);
  const bool has_wdl = std::ranges::count(model.info().outputs, kWdl, &ortune::ValueInfo::name) > 0;

  auto options = ortune::SessionOptions::from_environment();
  options.accuracy = ortune::Accuracy::close;  // By default, only an `exact` plan is used.
  const ortune::Session session(context, model, options, ortune::Callers::many);
  const ortune::Configuration& used = session.configuration();
  const std::string plan = used.plan ? std::string(to_string(used.plan->accuracy)) : "none";
  std::printf("Plan: %s, on %s with %s\n", plan.c_str(), used.providers.front().c_str(),
              describe(used.settings).c_str());

  const Evaluator evaluator(ortune::Batcher(session), has_wdl);
  std::printf("Value of the first position: %.3f\n", evaluator.evaluate(positions.rows(0, 1)));

  std::puts("threads  mean batch  positions/s");
  for (const std::size_t threads : {1, 8, 32, 128}) {
    search(session, has_wdl, positions, threads, duration);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
