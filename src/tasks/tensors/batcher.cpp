#include "ortune/batcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/named.h"
#include "pipeline/request_queue.h"
#include "pipeline/rows.h"
#include "tasks/tensors/task.h"

namespace ortune {

/// How to run a batch of tensors.
struct TensorWork {  // NOLINT(misc-use-internal-linkage): Batcher::Impl has one.
  Batcher::Compute compute;
  /// Whether an input has a batch axis. Requests are merged only if their other inputs are equal.
  std::function<bool(const std::string& input)> has_rows;
  /// The rows of a request; 0 if it has to run whole and alone.
  std::function<std::size_t(const Tensors& inputs)> count_rows;
};

namespace {

class TensorRequest final : public QueuedRequest {
 public:
  TensorRequest(const TensorWork& work, Request request, Batcher::Done done)
      : work_(work), request_(std::move(request)), done_(std::move(done)) {
    const std::size_t counted = work.count_rows(request_.inputs);
    runs_alone_ = counted == 0;
    rows = std::max<std::size_t>(counted, 1);
    row_costs = std::move(request_.costs);
    if (row_costs.empty()) {
      cost = memory_of(request_.inputs);
    } else if (counted > 0 && row_costs.size() != counted) {
      throw Error(ErrorCode::invalid_argument, "the request's costs do not fit it",
                  fmt::format("there are {} for {} rows", row_costs.size(), counted),
                  "give one for each row, or none");
    }
    cancel = request_.cancel;
    results_.resize(rows);
  }

  [[nodiscard]] bool can_share_batch(const QueuedRequest& other) const override {
    const auto& second = dynamic_cast<const TensorRequest&>(other);
    const auto alike = [&](const NamedTensor& a, const NamedTensor& b) {
      if (a.name != b.name) return false;
      return work_.has_rows(a.name) ? have_like_rows(a.tensor, b.tensor)
                                    : are_equal(a.tensor, b.tensor);
    };
    return !runs_alone_ && !second.runs_alone_ &&
           std::ranges::equal(request_.inputs, second.request_.inputs, alike);
  }

  void run(std::span<Slice> batch) override {
    const bool whole = batch.size() == 1 && batch[0].count == rows;
    const Tensors outputs = whole ? work_.compute(request_.inputs) : compute_merged(batch);
    for (std::size_t first = 0; Slice& slice : batch) {
      Tensors& own = of(slice).results_[slice.first];
      own = whole ? outputs : slice_outputs(outputs, first, slice.count);
      slice.result_bytes = memory_of(own);
      first += slice.count;
    }
  }

  void answer(std::exception_ptr error) override {
    Tensors outputs;
    try {
      if (!error) outputs = joined_results();
    } catch (...) {
      error = std::current_exception();
    }
    done_(std::move(outputs), std::move(error));
  }

 private:
  static TensorRequest& of(const Slice& slice) {
    return dynamic_cast<TensorRequest&>(*slice.request);
  }

  [[nodiscard]] Tensors compute_merged(std::span<const Slice> batch) const {
    Tensors inputs = request_.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!work_.has_rows(inputs[i].name)) continue;
      std::vector<Tensor> pieces;
      for (const Slice& slice : batch) {
        pieces.push_back(rows_of(of(slice).request_.inputs[i].tensor, slice.first, slice.count));
      }
      inputs[i].tensor = join_rows(pieces);
    }
    Tensors outputs = work_.compute(inputs);
    std::size_t total = 0;
    for (const Slice& slice : batch) total += slice.count;
    const auto has_each_row = [total](const NamedTensor& output) {
      const Shape& shape = output.tensor.shape();
      return !shape.empty() && std::cmp_equal(shape[0], total);
    };
    if (std::ranges::all_of(outputs, has_each_row)) return outputs;
    throw Error(ErrorCode::runtime, "the results cannot be split between the requests",
                "an output does not have a row for each input", "raise the largest batch");
  }

  Tensors joined_results() {
    results_.erase(std::remove_if(results_.begin() + 1, results_.end(),
                                  [](const Tensors& each) { return each.empty(); }),
                   results_.end());
    Tensors outputs = join_rows(results_);
    if (request_.outputs.empty()) return outputs;
    copy_outputs(outputs, request_.outputs);
    return request_.outputs;
  }

  const TensorWork& work_;
  Request request_;
  Batcher::Done done_;
  bool runs_alone_ = false;
  std::vector<Tensors> results_;  ///< Each slice's, at the index of its first row.
};

TensorWork tensor_work(const Session& session) {
  const Loaded& loaded = SessionAccess::loaded(session);
  const GraphInfo& graph = loaded.engine->model().info();
  // The queue has its own streams, so calls go straight to the engine and skip the session's.
  return {
      [session, &loaded](const Tensors& inputs) { return loaded.engine->run(inputs, {}); },
      [&graph](const std::string& name) { return has_batch_axis(*find_named(graph.inputs, name)); },
      [&graph, independent = loaded.independent()](const Tensors& inputs) {
        return independent ? batch_rows(graph, inputs) : 0;
      }};
}

BatcherOptions with_defaults(BatcherOptions options, const Configuration& configuration) {
  constexpr std::size_t kUsualBatch = 32;
  constexpr std::size_t kBatchOnDevice = 256;
  const Settings& settings = configuration.settings;
  if (options.max_batch == 0) {
    options.max_batch = settings.buckets.empty() ? settings.batch : settings.buckets.back();
  }
  if (options.max_batch == 0) {
    options.max_batch =
        device_of(parse_providers(configuration.providers)) ? kBatchOnDevice : kUsualBatch;
  }
  if (options.streams == 0) options.streams = settings.streams;
  return options;
}

std::size_t common_rows(const Tensors& inputs) {
  const auto rows = [](const NamedTensor& each) {
    return each.tensor.shape().empty() ? 0 : each.tensor.shape()[0];
  };
  const auto agrees = [&](const NamedTensor& each) { return rows(each) == rows(inputs[0]); };
  return !inputs.empty() && std::ranges::all_of(inputs, agrees) ? rows(inputs[0]) : 0;
}

}  // namespace

struct Batcher::Impl {
  Impl(TensorWork given, const BatcherOptions& options) : work(std::move(given)), queue(options) {}

  TensorWork work;
  RequestQueue queue;
};

Batcher::Batcher(const Session& session, const BatcherOptions& options)
    : impl_(std::make_shared<Impl>(tensor_work(session),
                                   with_defaults(options, session.configuration()))) {}

Batcher::Batcher(Compute compute, const BatcherOptions& options)
    : impl_(std::make_shared<Impl>(
          TensorWork{std::move(compute), [](const std::string&) { return true; }, common_rows},
          with_defaults(options, {}))) {}

std::future<Tensors> Batcher::submit(Request request) const {
  const auto promise = std::make_shared<std::promise<Tensors>>();
  std::future<Tensors> future = promise->get_future();
  const auto done = [promise](Tensors outputs, std::exception_ptr error) {
    if (error) {
      promise->set_exception(std::move(error));
    } else {
      promise->set_value(std::move(outputs));
    }
  };
  impl_->queue.submit(std::make_shared<TensorRequest>(impl_->work, std::move(request), done), true);
  return future;
}

bool Batcher::try_submit(Request request, Done done) const {
  return impl_->queue.submit(
      std::make_shared<TensorRequest>(impl_->work, std::move(request), std::move(done)), false);
}

void Batcher::close() const { impl_->queue.close(); }

BatcherStats Batcher::stats() const { return impl_->queue.stats(); }

}  // namespace ortune
