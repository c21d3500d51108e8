#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "engine/engine.h"
#include "pipeline/memory_limit.h"

namespace ortune {

/// An Engine for each of the settings' buckets, or just one if there are none. A call goes to the
/// smallest bucket that fits, padded with copies of its rows, or is split. The rows must be
/// independent. Lengths are not padded here, since only the task knows how.
class Buckets {
 public:
  /// Unless `lazy`, each bucket is compiled and warmed up now.
  Buckets(Context context, Runtime runtime, Model model, EngineOptions options, bool lazy);

  [[nodiscard]] Tensors run(const Tensors& inputs, std::span<const std::string> outputs) const;
  void run_into(const Tensors& inputs, const Tensors& outputs) const;

  /// The independent rows of a call; 0 if it cannot be cut.
  using CountRows = std::function<std::size_t(const Tensors& inputs)>;
  /// From now on a call that runs out of memory is cut in half. Call it before any other thread
  /// does run().
  void halve_when_full(CountRows count_rows) { count_rows_ = std::move(count_rows); }

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] bool is_on_device() const { return device_of(options_.providers).has_value(); }
  [[nodiscard]] const Settings& settings() const { return options_.settings; }

 private:
  /// Rows and length; 0 for one that stays dynamic.
  using Key = std::pair<std::size_t, std::size_t>;
  struct Slot {
    std::mutex loading;
    std::unique_ptr<Engine> engine;
  };

  [[nodiscard]] Tensors run_whole(const Tensors& inputs,
                                  std::span<const std::string> outputs) const;
  void run_whole_into(const Tensors& inputs, const Tensors& outputs) const;
  /// Makes a call with `run`. Returns false if it is too large, and has to be cut.
  bool fits_memory(const Tensors& inputs, const std::function<void()>& run) const;
  [[nodiscard]] Tensors run_halves(const Tensors& inputs,
                                   std::span<const std::string> outputs) const;
  [[nodiscard]] Key key_for(const Tensors& inputs, std::size_t rows) const;
  [[nodiscard]] Ranges ranges_for(Key key) const;
  [[nodiscard]] const Engine& engine_for(Key key) const;

  Context context_;
  Runtime runtime_;
  Model model_;
  EngineOptions options_;
  std::unique_ptr<Engine> only_;  ///< Where there are no buckets.
  mutable std::map<Key, Slot> slots_;
  CountRows count_rows_;
  mutable MemoryLimit limit_;  ///< In elements of the inputs.
};

/// The smallest of `buckets`, which ascend, that holds `size`; 0 if none does.
std::size_t bucket_for(const std::vector<int>& buckets, std::size_t size);

}  // namespace ortune
