// Search threads evaluate positions through a Batcher, as a chess engine's would.
//
//   example-chess [SECONDS [PROVIDER]]

#include <atomic>
#include <chrono>
#include <cstdio>
#include <future>
#include <random>
#include <string>
#include <vector>

#include "network.h"
#include "ortune/batcher.h"
#include "ortune/error.h"

namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// One search thread. Its answers are written straight into its own buffers.
long search(const ortune::Batcher& batcher, unsigned seed, double seconds) {
  std::mt19937 random(seed);
  std::vector<float> planes(chess::kPlanes * 64);
  std::vector<float> policy(chess::kMoves);
  std::vector<float> wdl(3);
  const ortune::Request request{
      .inputs = {{"planes", ortune::Tensor::view(planes, {1, chess::kPlanes, 8, 8})}},
      .outputs = {{"policy", ortune::Tensor::view(policy, {1, chess::kMoves})},
                  {"wdl", ortune::Tensor::view(wdl, {1, 3})}}};
  long positions = 0;
  for (const auto start = Clock::now(); seconds_since(start) < seconds; ++positions) {
    float& square = planes[random() % planes.size()];
    square = 1 - square;  // In the place of a move.
    batcher.submit(request).get();
  }
  return positions;
}

void measure(const ortune::Context& context, const ortune::Model& model,
             ortune::SessionOptions options, int batch, double seconds) {
  options.overrides.buckets = {batch};
  const auto loading = Clock::now();
  const ortune::Session session(context, model, options, ortune::Callers::many);
  const double compile = seconds_since(loading);

  const ortune::Batcher batcher(session, {.max_wait = std::chrono::milliseconds(2)});
  const auto start = Clock::now();
  std::vector<std::future<long>> threads(2 * static_cast<std::size_t>(batch));
  for (unsigned seed = 0; auto& thread : threads) {
    thread = std::async(std::launch::async, search, batcher, seed++, seconds);
  }
  long positions = 0;
  for (auto& thread : threads) positions += thread.get();
  std::printf("%-9s %5d %10.2f %12.0f\n", options.recipe ? "FP16" : "FP32", batch, compile,
              static_cast<double>(positions) / seconds_since(start));
}

}  // namespace

int main(int argc, char** argv) try {
  const double seconds = argc > 1 ? std::stod(argv[1]) : 2;
  ortune::SessionOptions options;
  if (argc > 2) options.providers = {argv[2]};
  const ortune::Context context;
  const auto model = ortune::Model::from_bytes(chess::Network(6, 64).onnx());

  std::puts("6 blocks of 64 filters, with random weights. FP16 pays on a GPU, not on a CPU.");
  std::puts("precision batch  compile s  positions/s");
  for (const bool half : {false, true}) {
    if (half) options.recipe = ortune::Recipe{{{.name = "fp16"}}};
    for (const int batch : {1, 8, 32, 64}) measure(context, model, options, batch, seconds);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
