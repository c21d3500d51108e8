#include "ortune/session.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/named.h"
#include "engine/signature.h"
#include "ortune/error.h"
#include "pipeline/generate.h"
#include "pipeline/rows.h"
#include "pipeline/streams.h"
#include "plan/ranges.h"
#include "tasks/tensors/task.h"

namespace ortune {
namespace {

Loaded load_tensors(const Context& context, const Model& given, const SessionOptions& options,
                    Callers callers) {
  const Model model = with_fixed_dimensions(given, options.ranges);
  GraphUse use = tensors_use(model, options.ranges);
  use.adjust = [&](Settings& settings, ShapeRanges&, const Providers&) {
    // Calls that are not cut can fill several streams only if they come from several threads.
    if (settings.batch == 0 && callers == Callers::one) settings.streams = 1;
  };
  return load_graph(context, model, use, Batching::rows, options);
}

/// Buffers for `rows` rows of these outputs; none unless the graph declares the rest of each shape.
Tensors allocate_declared(const GraphInfo& graph, std::span<const std::string> names,
                          std::size_t rows) {
  Tensors outputs;
  for (const std::string& name : names) {
    const ValueInfo& declared = require_output(graph, name);
    if (!has_batch_axis(declared) || !declared.shape || declared.type == DataType::undefined) {
      return {};
    }
    Shape shape;
    for (const Dimension& dimension : *declared.shape) shape.push_back(dimension.size.value_or(-1));
    shape[0] = static_cast<std::int64_t>(rows);
    if (std::ranges::count(shape, -1) > 0) return {};
    outputs.push_back({name, Tensor(declared.type, std::move(shape))});
  }
  return outputs;
}

/// Buffers for `rows` rows like the `count` rows of `results`. Throws if those have no such rows.
Tensors allocate_like(Tensors results, std::size_t count, std::size_t rows) {
  if (!has_rows(results, count)) throw Error(ErrorCode::runtime, "the outputs have no rows");
  for (auto& [name, tensor] : results) {
    Shape shape = tensor.shape();
    shape[0] = static_cast<std::int64_t>(rows);
    tensor = Tensor(tensor.type(), std::move(shape));
  }
  return results;
}

}  // namespace

struct Session::Impl {
  explicit Impl(Loaded given) : loaded(std::move(given)), streams(configuration.settings.streams) {}

  [[nodiscard]] const GraphInfo& graph() const { return engine.model().info(); }

  /// The rows of a call that is to be cut; 0 for one that runs whole.
  [[nodiscard]] std::size_t rows_to_cut(const Tensors& inputs) const {
    if (configuration.settings.batch == 0) return 0;
    const std::size_t rows = batch_rows(graph(), inputs);
    return rows > batch_size(rows) ? rows : 0;
  }

  [[nodiscard]] std::size_t batch_size(std::size_t rows) const {
    const auto ways = static_cast<std::size_t>(configuration.settings.streams);
    return std::min(static_cast<std::size_t>(configuration.settings.batch),
                    (rows + ways - 1) / ways);
  }

  /// Fills `outputs` batch by batch, allocating them if there are none. Returns false if this call
  /// cannot be cut after all, say because a shape depends on the data; running it whole then gives
  /// either the answer or the true error.
  bool run_cut(const Tensors& inputs, std::span<const std::string> names, Tensors& outputs) {
    const std::size_t rows = rows_to_cut(inputs);
    if (rows == 0) return false;
    if (outputs.empty()) {
      const std::vector<std::string> all = names_of(graph().outputs);
      outputs = allocate_declared(graph(), names.empty() ? all : names, rows);
    }
    if (!outputs.empty() && !has_rows(outputs, rows)) return false;
    // If the graph does not declare the shapes, the first batch to end shows them.
    std::atomic<bool> allocated = !outputs.empty();
    std::mutex allocating;
    const std::size_t size = batch_size(rows);
    const auto run_batch = [&](std::size_t batch) {
      engine.context().throw_if_cancelled();
      const std::size_t first = batch * size;
      const std::size_t count = std::min(size, rows - first);
      const Tensors some = slice_inputs(graph(), inputs, first, count);
      if (allocated) {
        engine.run_into(some, slice_outputs(outputs, first, count));
        return;
      }
      const Tensors results = engine.run(some, names);
      if (const std::scoped_lock lock(allocating); !allocated) {
        outputs = allocate_like(results, count, rows);
        allocated = true;
      }
      copy_outputs(results, slice_outputs(outputs, first, count));
    };
    try {
      streams.run((rows + size - 1) / size, run_batch);
      return true;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      return false;
    }
  }

  Loaded loaded;
  const Configuration& configuration = loaded.configuration;
  const Buckets& engine = *loaded.engine;
  Streams streams;
};

Session::Session(const Context& context, const Model& model, const SessionOptions& options,
                 Callers callers)
    : impl_(std::make_shared<Impl>(load_tensors(context, model, options, callers))) {}

const Loaded& SessionAccess::loaded(const Session& session) { return session.impl_->loaded; }

Tensors Session::run(const Tensors& inputs, std::span<const std::string> outputs) const {
  Tensors results;
  if (impl_->run_cut(inputs, outputs, results)) return results;
  return impl_->engine.run(inputs, outputs);
}

void Session::run_into(const Tensors& inputs, const Tensors& outputs) const {
  if (outputs.empty()) return;
  if (impl_->rows_to_cut(inputs) > 0) {
    Tensors views = outputs;
    if (impl_->run_cut(inputs, {}, views)) return;
  }
  impl_->engine.run_into(inputs, outputs);
}

bool Session::warm_up() const try {
  std::ignore = run(generate_inputs(impl_->graph(), Shapes(), 1));
  return true;
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  return false;
}

const Configuration& Session::configuration() const noexcept { return impl_->configuration; }

std::string Session::fingerprint() const {
  return fingerprint_of(impl_->engine.model(), {std::string(tensors_task().name)},
                        impl_->configuration);
}

}  // namespace ortune
