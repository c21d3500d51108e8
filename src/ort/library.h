#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ort/api.h"

namespace ortune::ort {

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

struct ThreadPool {
  int threads = 1;  ///< One caller included.
  bool spinning = true;

  friend bool operator==(const ThreadPool&, const ThreadPool&) = default;
};

/// What a session holds, so that the environment it was made in stays.
struct EnvironmentLease {
  std::shared_ptr<OrtEnv> environment;
  bool has_pool = false;  ///< The environment has the pool that was asked for.
};

/// One loaded ONNX Runtime and its environment. Whatever it creates must hold on to it.
class Library {
 public:
  /// Shares the library with its other users in this process. The environment ends with the last
  /// of them: one that lives until static destructors run can abort the process.
  static std::shared_ptr<const Library> load(const std::filesystem::path& path);

  Library(const ApiBase& base, std::filesystem::path path, std::string version, int api_version);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  /// ONNX Runtime's names for the providers that are compiled in, whether or not they can start.
  [[nodiscard]] std::vector<std::string> providers() const;
  /// Loads a plugin, once, and returns the devices that it offers. Needs API version 22.
  [[nodiscard]] std::vector<const OrtEpDevice*> plugin_devices(
      const std::filesystem::path& plugin) const;

  /// A process has one environment, which gets its thread pool as it is made. It is made again to
  /// get `pool`, unless a session or a plugin is using it.
  [[nodiscard]] EnvironmentLease lease(const std::optional<ThreadPool>& pool) const;

  /// Calls an entry whose last parameter receives a new object.
  template <class T, class Create, class... Arguments>
  Handle<T> create(void (*release)(T*), Create function, Arguments... arguments) const {
    T* object = nullptr;
    api_.check(function(arguments..., &object));
    return {object, release};
  }

  [[nodiscard]] const Api& api() const { return api_; }
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] int api_version() const { return api_version_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// For those who hold a lease.
  [[nodiscard]] OrtEnv* env() const { return env_.get(); }
  [[nodiscard]] const OrtMemoryInfo* host_memory() const { return host_memory_.get(); }
  [[nodiscard]] OrtAllocator* allocator() const { return allocator_; }

 private:
  void make_environment(const std::optional<ThreadPool>& pool) const;
  [[nodiscard]] std::vector<const OrtEpDevice*> devices() const;

  Api api_;
  std::filesystem::path path_;
  std::string version_;
  int api_version_;
  mutable std::shared_ptr<OrtEnv> env_;
  mutable std::optional<ThreadPool> pool_;
  Handle<OrtMemoryInfo> host_memory_;
  OrtAllocator* allocator_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::map<std::filesystem::path, std::vector<const OrtEpDevice*>> plugins_;
};

}  // namespace ortune::ort
