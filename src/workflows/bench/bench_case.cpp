#include "workflows/bench/bench_case.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "engine/signature.h"
#include "ortune/error.h"
#include "pipeline/generate.h"
#include "pipeline/rows.h"
#include "tasks/classify/task.h"
#include "tune/prepare.h"

namespace ortune {
namespace {

constexpr std::size_t kMostMedia = 64;

Job prepared_job(const Context& context, const BenchEntry& entry, const ExplainOptions& work) {
  return prepare(context, entry.model,
                 {.texts = work.texts,
                  .calls = work.calls,
                  .images = work.images,
                  .clips = work.clips,
                  .goal = Goal::latency,
                  .accuracy = Accuracy::exact,
                  .task = work.task,
                  .query = work.query,
                  .embed = work.embed,
                  .classify = work.classify,
                  .transcribe = work.transcribe,
                  .ranges = entry.session.ranges})
      .job;
}

std::vector<Tensors> pictures(MediaSource source) {  // NOLINT(performance-unnecessary-value-param)
  std::vector<Tensors> calls;
  while (calls.size() < (source ? kMostMedia : kPlainBatch)) {
    const auto image = source ? source() : generate_image(calls.size());
    if (!image) break;
    calls.push_back({{"image", *image}});
  }
  return calls;
}

BenchCase tensor_case(Job job, const Model& given, std::optional<int> batch) {
  for (std::size_t i = 0; batch && i < job.calls.size(); ++i) {
    if (batch_rows(job.model.info(), job.calls[i]) > 0) {
      job.calls[i] = with_rows(job.model.info(), job.calls[i], *batch);
      continue;
    }
    throw Error(ErrorCode::invalid_argument, "this model's batch size cannot be changed",
                "its inputs share no dynamic first axis",
                "leave out `--batch`, or any fixed `--shapes`");
  }
  const Tensors first = job.calls[0];
  return {std::move(job), std::max<std::size_t>(1, batch_rows(given.info(), first)),
          describe(first)};
}

std::vector<Job> swept(const Job& job, const BenchOptions& options) {
  if (options.swept_sizes.empty()) return {job};
  if (job.task != kTensorsTask || !options.work.calls.empty()) {
    throw Error(ErrorCode::invalid_argument, "a dimension cannot be swept here",
                "that takes generated tensors", "leave out `--inputs`, and pass `--task tensors`");
  }
  std::vector<Job> jobs;
  for (const int size : options.swept_sizes) {
    ShapeRanges ranges = job.ranges;
    ranges.dims[options.swept_dimension] = {size, size, size};
    const GraphInfo& graph = job.model.info();
    jobs.emplace_back(job).calls = {generate_inputs(graph, Ranges::resolve(graph, ranges), 1)};
  }
  return jobs;
}

}  // namespace

std::vector<BenchCase> cases_for(const Context& context, const BenchEntry& entry,
                                 const BenchOptions& options, std::vector<std::string>& notes) {
  const ExplainOptions& work = options.work;
  Job prepared = prepared_job(context, entry, work);
  if (prepared.task == kClassifyTask) prepared.calls = pictures(work.images);
  if (notes.empty() && work.texts.empty() && work.calls.empty() && !work.images && !work.clips) {
    notes.emplace_back("The inputs were generated; `--inputs` times your own.");
  }
  const bool tensors = prepared.task == kTensorsTask;
  const bool speech = prepared.task == kTranscribeTask;
  std::vector<int> batches = options.batches;
  if (batches.empty() && !tensors) batches = speech ? std::vector{1} : std::vector{1, 32};
  const char* media = speech ? "clip" : "image";

  std::vector<BenchCase> cases;
  for (const Job& job : swept(prepared, options)) {
    if (batches.empty()) cases.push_back(tensor_case(job, entry.model, std::nullopt));
    for (const int batch : batches) {
      cases.push_back(tensors ? tensor_case(job, entry.model, batch)
                              : BenchCase{job, static_cast<std::size_t>(batch),
                                          counted(batch, job.is_text() ? "text" : media)});
    }
  }
  return cases;
}

MediaSource replayable(const MediaSource& source) {
  if (!source) return {};
  std::vector<Tensor> all;
  for (auto next = source(); next; next = all.size() < kMostMedia ? source() : std::nullopt) {
    all.push_back(*next);
  }
  return [all, at = std::size_t{0}]() mutable {
    return at < all.size() ? std::optional(all[at++]) : std::nullopt;
  };
}

ExplainOptions one_call_of(const BenchCase& work, ExplainOptions options) {
  options.task = work.job.task;
  if (options.task == kTensorsTask) options.calls = {work.job.calls[0]};
  options.texts = work.job.texts;
  options.texts.resize(std::min(options.texts.size(), work.batch));
  return options;
}

}  // namespace ortune
