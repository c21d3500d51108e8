// Prints how many products a second some cores can do: the instructions of the kernels' inner
// loops, on registers alone.

#include <chrono>
#include <cstdio>
#include <future>
#include <string>
#include <vector>

#include "kernels/select.h"

namespace {

double rate(std::size_t (*spin)(), int cores) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [start] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  std::vector<std::future<double>> threads(cores);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      double products = 0;
      while (elapsed() < 2) products += static_cast<double>(spin());
      return products;
    });
  }
  double products = 0;
  for (auto& thread : threads) products += thread.get();
  return products / elapsed();
}

}  // namespace

int main(int argc, char** argv) try {
  const int cores = argc > 1 ? std::stoi(argv[1]) : 1;
  const ortune::kernels::KernelSet& set = ortune::kernels::chosen_kernels();
  if (set.spin_int8 == nullptr) throw std::runtime_error("this processor has no fast kernels");
  std::printf(R"({"kernels": "%s", "int8": %g, "float32": %g})", set.name,
              rate(set.spin_int8, cores), rate(set.spin_float32, cores));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
