#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "ortune/export.h"

namespace ortune {

enum class LogLevel { debug, info, warning };

/// The state of a long step. A step's last report has `finished` set, unless the step throws.
struct Progress {
  enum class Unit { bytes, items, milliseconds };

  std::string label;
  Unit unit = Unit::items;
  std::uint64_t done = 0;
  std::uint64_t total = 0;  ///< 0 when unknown.
  bool finished = false;
};

/// The parts of a task's work.
enum class Step { preprocessing, inference, postprocessing };

/// Asks work to stop. Copies share one flag.
class CancelToken {
 public:
  /// Safe to call from any thread and from a signal handler.
  void cancel() const noexcept { flag_->store(true); }
  /// Lets work start again. Call it once what was to be stopped has returned.
  void reset() const noexcept { flag_->store(false); }
  [[nodiscard]] bool cancelled() const noexcept { return flag_->load(); }

 private:
  std::shared_ptr<std::atomic<bool>> flag_ = std::make_shared<std::atomic<bool>>(false);
};

struct HubOptions {
  std::string endpoint = "https://huggingface.co";
  std::string token;            ///< Sent to `endpoint` only.
  std::filesystem::path cache;  ///< A Hugging Face cache to take files from; never written.
  bool offline = false;         ///< Rules out the Hub, but not fetching a runtime.
};

struct ORTUNE_API ContextOptions {
  /// The store, the network policy and the Hub settings that the environment gives.
  static ContextOptions from_environment();

  std::filesystem::path home;  ///< The store: runtimes, models and plans.
  bool offline = false;        ///< Rules out every download.
  HubOptions hub;
  /// The most that compiled and optimised graphs may take up in the store; 0 keeps none.
  std::uint64_t cache_limit = 10'000'000'000;
  /// Pins runtimes. From the environment it is the nearest `ortune.lock`, or where a new one would
  /// go; empty means that nothing is pinned.
  std::filesystem::path lock_file;
  /// Holds ONNX Runtime's release archives, in a folder for each tag.
  std::string releases_url = "https://github.com/microsoft/onnxruntime/releases/download";
  /// The sinks may be called from any thread, one call at a time, and must not call ortune.
  std::function<void(LogLevel, std::string_view)> log;
  std::function<void(const Progress&)> progress;
  CancelToken cancel;
  /// Told the seconds of each piece of work. Unlike the others, it is called from several threads
  /// at once.
  std::function<void(Step, double)> timing;
  /// A bundle whose runtimes are used instead of the store's. A model in a bundle brings its own.
  std::filesystem::path bundle;
};

/// Everything ambient that the library uses. Cheap to copy and safe to share between threads.
class ORTUNE_API Context {
 public:
  /// Uses ContextOptions::from_environment(). With no `log`, warnings go to standard error.
  Context();
  explicit Context(ContextOptions options);

  [[nodiscard]] const ContextOptions& options() const noexcept;
  void log(LogLevel level, std::string_view message) const;
  void report(const Progress& progress) const;
  /// Throws Error (`cancelled`) once the token has been triggered.
  void throw_if_cancelled() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
