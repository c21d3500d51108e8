#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/hub_snapshot.h"

namespace ortune {

/// A PyTorch model in a folder or on the Hub. Python never sees that folder, only links to the
/// files that are picked here, so it cannot come upon code that was not asked for.
class Checkpoint {
 public:
  Checkpoint(const Context& context, std::string_view source);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;
  ~Checkpoint() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string commit() const { return snapshot_ ? snapshot_->listing().commit : ""; }

  /// Links the side files, the licence and the card into `view`, and downloads them if need be.
  void link_settings(const std::filesystem::path& view, bool with_code);
  /// The same for the weights, as safetensors if there are any. It comes after link_settings().
  void link_weights(const std::filesystem::path& view);

 private:
  /// The files directly in `folder`, by their paths from the model's root.
  [[nodiscard]] std::vector<std::string> files_in(const std::filesystem::path& folder) const;
  [[nodiscard]] bool has(const std::filesystem::path& file) const;
  void link(const std::filesystem::path& file, const std::filesystem::path& view);
  bool link_weights_in(const std::filesystem::path& folder, const std::filesystem::path& view);
  void require_cached(const std::string& file) const;

  const Context& context_;
  HubClient client_;
  std::optional<HubSnapshot> snapshot_;
  std::string name_;
  std::filesystem::path root_;
};

}  // namespace ortune
