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
  int threads = 1;  ///< Includes one calling thread.
  bool spinning = true;

  friend bool operator==(const ThreadPool&, const ThreadPool&) = default;
};

/// Keeps the environment alive for as long as a session needs it.
struct EnvironmentLease {
  std::shared_ptr<OrtEnv> environment;
  bool has_pool = false;  ///< The environment has the pool that was asked for.
};

/// One loaded ONNX Runtime and its environment. It must outlive every object that it creates.
class Library {
 public:
  /// Loads the library, or shares it if this process has loaded it. The environment is released
  /// with the last user. Releasing it during static destruction can abort the process.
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

  /// Leases the process's single environment. Its thread pool is fixed at creation, so it is
  /// recreated to get `pool`, unless a session or a plugin is using it.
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
  /// Valid only while the caller holds a lease.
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
