#include "workflows/option_tables.h"

#include "plan/loading_rows.h"
#include "tasks/list.h"

namespace ortune {

template <>
const Schema& schema_of<ContextOptions>() {
  static const ContextOptions o;
  static const Schema schema(
      "Context", &o,
      {option(o.home, {"home", "The store, which holds runtimes, models and plans"}),
       option(o.offline, {"offline", "Never use the network"}),
       option(o.cache_limit, {"cache_limit", "The most that compiled and optimised graphs may take",
                              0, OptionKind::bytes}),
       unnamed(o.hub, o.lock_file, o.releases_url, o.log, o.progress, o.cancel, o.timing,
               o.bundle)});
  return schema;
}

template <>
const Schema& schema_of<ModelOptions>() {
  using namespace mark;
  static const ModelOptions o;
  static const Schema schema(
      "Loading", &o,
      {option(o.file,
              {.name = "file", .help = "The graph to use, out of several", .placeholder = "NAME"}),
       option(o.module, {.name = "module",
                         .help = "The graph to use, by a name such as encoder",
                         .placeholder = "NAME"}),
       option(o.brief, {"brief", "Map the weights in place, for a short process", kInternal})});
  return schema;
}

template <>
const Schema& schema_of<BatcherOptions>() {
  using namespace mark;
  static const BatcherOptions o;
  static const Schema schema(
      "Batcher", &o,
      {option(o.max_batch, {"max_batch", "The most rows in a batch; 0 for the session's"}),
       option(
           o.max_wait,
           {"max_wait", "How long a request may wait for a batch to fill (default: by the load)"}),
       option(o.max_queue, {"max_queue", "The most rows that may be waiting"}),
       option(o.streams, {"streams", "Batches in flight at once; 0 for the session's"}),
       option(o.max_cost, {"max_cost", "The most that a batch may cost", kInternal}),
       option(o.max_result, {"max_result", "The most bytes in an answer", kInternal}),
       option(o.express, {"express", "Add a stream for cheap requests", kInternal})});
  return schema;
}

template <>
const Schema& schema_of<TuneOptions>() {
  using namespace mark;
  static const TuneOptions o;
  static const Schema schema(
      "Tuning", &o,
      {option(o.goal, {"goal", "What to make fastest (default: throughput)", kToml}),
       option(
           o.accuracy,
           {"accuracy",
            "The loosest level to consider (default: close with real inputs, else exact)", kToml}),
       option(o.budget, {"budget", "How long to take (default: what the model needs, 20s to 20m)"}),
       option(o.compile_budget,
              {"compile_budget",
               "How long providers may compile, on top of the budget (default: 5m)"}),
       option(o.max_p95, {"max_p95", "The longest that a batch may take"}),
       option(o.max_memory, {"max_memory", "The most memory that a running process may take", 0,
                             OptionKind::bytes}),
       option(o.install,
              {"install", "First install the runtimes that could be faster here, and race them"}),
       option(o.save, {"save", "Put the plan in the store, where sessions find it", kNoFlag}),
       option(o.shapes, {"generated_shapes", "The shapes of generated tensors", kInternal}),
       rows_of(o.gate), loading_rows(o), unnamed(o.measure), work_rows(o)});
  return schema;
}

template <>
const Schema& schema_of<BenchOptions>() {
  using namespace mark;
  static const BenchOptions o;
  static const Schema schema(
      "Load", &o,
      {option(o.batches,
              {.name = "batches",
               .help = "The items in a call; each size, as in 1,8,32 or FIRST:LAST:STEP, is a row",
               .least = 1,
               .flag = "--batch",
               .placeholder = "SIZES"}),
       option(o.duration, {"duration", "How long to time each row (default: 5s)"}),
       option(o.iterations,
              {.name = "iterations", .help = "Time this many calls instead", .least = 1}),
       option(o.concurrency,
              {.name = "concurrency", .help = "Threads that make calls (default: 1)", .least = 1}),
       option(o.rate, {"rate", "Calls a second, whether or not earlier ones are done"}),
       option(o.swept_dimension, {"swept_dimension", "A named dimension to vary", kInternal}),
       option(o.swept_sizes, {"swept_sizes", "The sizes to try it at", kInternal}),
       option(o.profile, {"profile", "Report placement on the CPU too", kInternal}),
       unnamed(o.work)});
  return schema;
}

template <>
const Schema& schema_of<DoctorOptions>() {
  static const DoctorOptions o;
  static const Schema schema(
      "Doctor", &o,
      {option(o.runtime, {.name = "runtime",
                          .help = "FLAVOUR@VERSION, or the path of a library",
                          .kind = OptionKind::path,
                          .placeholder = "RUNTIME"}),
       option(o.providers, {.name = "providers",
                            .help = "The providers to check (default: all)",
                            .kind = OptionKind::providers,
                            .flag = "--provider"}),
       option(o.fix, {"fix", "First install what the hardware could use, into the store"}),
       unnamed(o.model)});
  return schema;
}

template <>
const Schema& schema_of<InstallOptions>() {
  static const InstallOptions o;
  static const Schema schema(
      "Installing", &o,
      {option(o.platform, {.name = "platform",
                           .help = "Such as linux-arm64, macos-arm64 or windows-x64",
                           .placeholder = "PLATFORM"}),
       option(o.from, {.name = "origin",
                       .help = "An archive, library, folder or URL, or `system`",
                       .kind = OptionKind::path,
                       .flag = "--from",
                       .placeholder = "FILE|DIR|URL"}),
       option(o.sha256, {.name = "sha256",
                         .help = "The hash that the archive must have",
                         .placeholder = "HASH"}),
       option(o.cuda_libraries, {.name = "cuda_libraries",
                                 .help = "Also fetch NVIDIA's CUDA, cuDNN and TensorRT",
                                 .flag = "--with-cuda-libs"}),
       option(o.tensorrt, {"tensorrt", "Include TensorRT in those libraries (the default)"}),
       option(o.lock, {"lock", "Pin what is installed in ortune.lock"}),
       option(o.locked, {"locked", "Install exactly what ortune.lock pins"}),
       option(o.force, {"force", "Replace another build of the same name"}),
       option(o.dry_run, {"dry_run", "Show what would be installed"}),
       unnamed(o.source, o.compute_capabilities, o.hardware)});
  return schema;
}

}  // namespace ortune
