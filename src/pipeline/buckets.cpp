#include "pipeline/buckets.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/named.h"
#include "engine/runtime_access.h"
#include "engine/shared_weights.h"
#include "engine/signature.h"
#include "models/model_files.h"
#include "ortune/memory.h"
#include "pipeline/generate.h"
#include "pipeline/rows.h"

namespace ortune {
namespace {

std::vector<std::size_t> and_dynamic(const std::vector<int>& buckets) {
  std::vector<std::size_t> sizes(buckets.begin(), buckets.end());
  sizes.push_back(0);
  return sizes;
}

void fix_axis(const ValueInfo& input, std::size_t axis, std::size_t size, ShapeRanges& ranges) {
  if (size == 0 || !input.shape || axis >= input.shape->size() || (*input.shape)[axis].size) return;
  const auto fixed = static_cast<std::int64_t>(size);
  if (const std::string& name = (*input.shape)[axis].name; !name.empty()) {
    ranges.dims[name] = {fixed, fixed, fixed};
  }
  for (Shapes* shapes : {&ranges.min_shapes, &ranges.opt_shapes, &ranges.max_shapes}) {
    if (shapes->contains(input.name)) shapes->at(input.name)[axis] = fixed;
  }
}

void check_inside(const GraphInfo& graph, const Ranges& ranges, std::size_t axis,
                  const std::vector<int>& buckets) {
  for (const ValueInfo& input : graph.inputs) {
    if (buckets.empty() || !input.shape || axis >= input.shape->size()) continue;
    const auto range = ranges.dims.find((*input.shape)[axis].name);
    if (range == ranges.dims.end()) continue;
    if (buckets.front() >= range->second.min && buckets.back() <= range->second.max) continue;
    throw Error(ErrorCode::invalid_argument,
                fmt::format("a bucket lies outside the range of `{}`", range->first),
                fmt::format("the buckets go from {} to {}, and the range from {} to {}",
                            buckets.front(), buckets.back(), range->second.min, range->second.max),
                "change the buckets, or `--dim`");
  }
}

}  // namespace

std::size_t bucket_for(const std::vector<int>& buckets, std::size_t size) {
  const auto found =
      std::ranges::find_if(buckets, [&](int each) { return std::cmp_greater_equal(each, size); });
  return found == buckets.end() ? 0 : *found;
}

Buckets::Buckets(Context context, Runtime runtime, Model model, EngineOptions options, bool lazy)
    : context_(std::move(context)),
      runtime_(std::move(runtime)),
      model_(std::move(model)),
      options_(std::move(options)) {
  const std::vector<int>& rows = settings().buckets;
  const std::vector<int>& lengths = settings().length_buckets;
  if (rows.empty() && lengths.empty()) {
    only_ = std::make_unique<Engine>(context_, runtime_, model_, options_);
    options_.settings.optimization = only_->optimization();
    return;
  }
  check_inside(model_.info(), options_.ranges, 0, rows);
  check_inside(model_.info(), options_.ranges, 1, lengths);
  model_ = ModelAccess::private_copy(context_, model_);  // Some buckets load much later.
  options_.shared_pool = true;
  if (is_cpu_only(options_.providers)) {
    options_.weights = std::make_shared<SharedWeights>(RuntimeAccess::library(runtime_), model_);
    options_.cache = false;  // An optimised copy has weights of its own.
  }
  std::vector<Key> ahead;
  for (const std::size_t count : and_dynamic(rows)) {
    for (const std::size_t length : and_dynamic(lengths)) {
      slots_.try_emplace({count, length});
      if ((count > 0 || rows.empty()) && (length > 0 || lengths.empty())) {
        ahead.emplace_back(count, length);
      }
    }
  }
  // Even then one is loaded, so that a provider that cannot start says so now.
  if (lazy) ahead.resize(1);
  Progress progress{.label = "compiling buckets", .total = ahead.size()};
  for (const Key& key : ahead) {
    context_.report(progress);
    options_.settings.optimization = engine_for(key).optimization();
    ++progress.done;
  }
  progress.finished = true;
  context_.report(progress);
}

Ranges Buckets::ranges_for(Key key) const {
  const Ranges& all = options_.ranges;
  ShapeRanges ranges{
      .dims = all.dims, .min_shapes = all.min, .opt_shapes = all.opt, .max_shapes = all.max};
  for (const ValueInfo& input : model_.info().inputs) {
    fix_axis(input, 0, key.first, ranges);
    fix_axis(input, 1, key.second, ranges);
  }
  return Ranges::resolve(model_.info(), ranges);
}

const Engine& Buckets::engine_for(Key key) const {
  Slot& slot = slots_.at(key);
  const std::scoped_lock lock(slot.loading);
  if (slot.engine) return *slot.engine;
  const Stopwatch watch;
  EngineOptions options = options_;
  options.ranges = ranges_for(key);
  auto engine = std::make_unique<Engine>(context_, runtime_, model_, options);
  try {
    const auto rows = static_cast<std::int64_t>(std::max<std::size_t>(key.first, 1));
    std::ignore = engine->run(generate_inputs(model_.info(), options.ranges, rows), {});
  } catch (const Error& error) {
    context_.log(LogLevel::debug, fmt::format("a bucket was not warmed up: {}", error.cause()));
  }
  context_.log(LogLevel::debug, fmt::format("the bucket {}x{} was ready in {:.2f} s", key.first,
                                            key.second, watch.seconds()));
  return *(slot.engine = std::move(engine));
}

Buckets::Key Buckets::key_for(const Tensors& inputs, std::size_t rows) const {
  const Shape shape = inputs.empty() ? Shape() : inputs[0].tensor.shape();
  const bool listed =
      shape.size() > 1 && std::ranges::count(settings().length_buckets, shape[1]) > 0;
  return {rows == 0 ? 0 : bucket_for(settings().buckets, rows), listed ? shape[1] : 0};
}

bool Buckets::fits_memory(const Tensors& inputs, const std::function<void()>& run) const {
  std::size_t size = 0;
  for (const auto& [name, tensor] : inputs) size += tensor.size();
  if (limit_.excludes(size) && count_rows_(inputs) > 1) return false;
  try {
    run();
    return true;
  } catch (const Error& error) {
    if (!is_out_of_memory(error) || count_rows_(inputs) < 2) throw;
  }
  limit_.note_failure(context_, size);
  return false;
}

Tensors Buckets::run_halves(const Tensors& inputs, std::span<const std::string> outputs) const {
  const GraphInfo& graph = model_.info();
  const std::size_t rows = count_rows_(inputs);
  std::vector<Tensors> halves;
  halves.push_back(run(slice_inputs(graph, inputs, 0, rows / 2), outputs));
  halves.push_back(run(slice_inputs(graph, inputs, rows / 2, rows - (rows / 2)), outputs));
  if (!has_rows(halves[0], rows / 2)) throw out_of_memory("the outputs have no rows to join");
  return join_rows(halves);
}

Tensors Buckets::run(const Tensors& inputs, std::span<const std::string> outputs) const {
  if (!count_rows_) return run_whole(inputs, outputs);
  Tensors results;
  return fits_memory(inputs, [&] { results = run_whole(inputs, outputs); })
             ? results
             : run_halves(inputs, outputs);
}

void Buckets::run_into(const Tensors& inputs, const Tensors& outputs) const {
  if (!count_rows_) {
    run_whole_into(inputs, outputs);
  } else if (!fits_memory(inputs, [&] { run_whole_into(inputs, outputs); })) {
    copy_outputs(run_halves(inputs, names_of(outputs)), outputs);
  }
}

Tensors Buckets::run_whole(const Tensors& inputs, std::span<const std::string> outputs) const {
  context_.throw_if_cancelled();
  if (only_) return only_->run(inputs, outputs);
  const GraphInfo& graph = model_.info();
  check_inputs(graph, inputs);
  const std::size_t rows = settings().buckets.empty() ? 0 : batch_rows(graph, inputs);
  if (rows == 0) return engine_for(key_for(inputs, 0)).run(inputs, outputs);

  std::vector<Tensors> parts;
  for (std::size_t first = 0; first < rows;) {
    const auto count = std::min<std::size_t>(rows - first, settings().buckets.back());
    const Key key = key_for(inputs, count);
    const Tensors results = engine_for(key).run(
        with_rows(graph, slice_inputs(graph, inputs, first, count), key.first), outputs);
    if (!has_rows(results, key.first)) return engine_for(key_for(inputs, 0)).run(inputs, outputs);
    parts.push_back(slice_outputs(results, 0, count));
    first += count;
  }
  return join_rows(parts);
}

void Buckets::run_whole_into(const Tensors& inputs, const Tensors& outputs) const {
  context_.throw_if_cancelled();
  const std::size_t rows = only_ ? 0 : batch_rows(model_.info(), inputs);
  if (only_) {
    only_->run_into(inputs, outputs);
  } else if (const Key key = key_for(inputs, rows); key.first == rows) {
    engine_for(key).run_into(inputs, outputs);
  } else {
    copy_outputs(run_whole(inputs, names_of(outputs)), outputs);
  }
}

}  // namespace ortune
