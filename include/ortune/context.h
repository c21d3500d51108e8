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

/// A progress report for a long operation. The last report has `finished` set, unless it throws.
struct Progress {
  enum class Unit { bytes, items, milliseconds };

  std::string label;
  Unit unit = Unit::items;
  std::uint64_t done = 0;
  std::uint64_t total = 0;  ///< 0 when unknown.
  bool finished = false;
  // For work that has stages, such as tuning. Each may be empty.
  std::string phase;    ///< Such as `precision`.
  std::string current;  ///< What is being worked on, such as a candidate's name.
  std::string best;     ///< The best result so far, such as `1.31x (fused)`.
};

/// The phases of a task that ContextOptions::timing reports.
enum class Step { preprocessing, inference, postprocessing };

/// Asks work to stop. Copies share one flag.
class CancelToken {
 public:
  /// Safe to call from any thread and from a signal handler.
  void cancel() const noexcept { flag_->store(true); }
  /// Clears the flag so that new work can run. Call it after the cancelled work has returned.
  void reset() const noexcept { flag_->store(false); }
  [[nodiscard]] bool cancelled() const noexcept { return flag_->load(); }

 private:
  std::shared_ptr<std::atomic<bool>> flag_ = std::make_shared<std::atomic<bool>>(false);
};

struct HubOptions {
  std::string endpoint = "https://huggingface.co";
  std::string token;            ///< Sent to `endpoint` only.
  std::filesystem::path cache;  ///< A Hugging Face cache to read files from. It is never written.
  bool offline = false;         ///< Forbids Hub requests. Runtimes can still be downloaded.
};

struct ORTUNE_API ContextOptions {
  /// Reads the store's path, offline mode and the Hub settings from environment variables.
  static ContextOptions from_environment();

  std::filesystem::path home;  ///< The store: the folder that holds runtimes, models and plans.
  bool offline = false;        ///< Forbids all downloads.
  HubOptions hub;
  /// The size limit in bytes for cached compiled and optimised graphs. 0 disables the cache.
  std::uint64_t cache_limit = 10'000'000'000;
  /// The lock file that pins runtimes; if empty, nothing is pinned. from_environment() sets it to
  /// the nearest `ortune.lock`, or to the path where a new one would be created.
  std::filesystem::path lock_file;
  /// The base URL of ONNX Runtime's release archives, with one folder per tag.
  std::string releases_url = "https://github.com/microsoft/onnxruntime/releases/download";
  /// These callbacks may run on any thread, one call at a time. They must not call ortune.
  std::function<void(LogLevel, std::string_view)> log;
  std::function<void(const Progress&)> progress;
  CancelToken cancel;
  /// Receives the duration in seconds of each piece of work. Unlike `log` and `progress`, it may be
  /// called from several threads at once.
  std::function<void(Step, double)> timing;
  /// A bundle whose runtimes replace the store's. A bundled model uses its bundle automatically.
  std::filesystem::path bundle;
};

/// The store, network settings and callbacks that the library uses. Cheap to copy and thread-safe.
class ORTUNE_API Context {
 public:
  /// Uses ContextOptions::from_environment(). With no `log`, warnings go to standard error.
  Context();
  explicit Context(ContextOptions options);

  [[nodiscard]] const ContextOptions& options() const noexcept;
  /// The same context, but it logs nothing.
  [[nodiscard]] Context without_log() const;
  void log(LogLevel level, std::string_view message) const;
  void report(const Progress& progress) const;
  /// Throws Error (`cancelled`) once the token has been triggered.
  void throw_if_cancelled() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
