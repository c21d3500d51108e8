#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tasks/loading.h"
#include "tasks/pictures/image_tensors.h"
#include "tasks/pictures/picture_task.h"

namespace ortune {

/// What the graph has made of one picture.
struct SeenPicture {
  Framing framing;
  Tensors outputs;  ///< As PictureTask::outputs() has them, each with one row.
};

/// Prepares pictures on threads of their own, and stacks them into batches.
class LoadedPictures : public LoadedTask {
 public:
  LoadedPictures(const Context& context, const PictureTask& task, const SessionOptions& session);

  [[nodiscard]] bool has_independent_rows() const override { return loaded_.independent(); }
  /// As Row::answer().
  [[nodiscard]] virtual Tensors answer(const SeenPicture& seen) const = 0;

  std::vector<Batch> batch(std::span<const std::size_t> costs, bool others_busy) override;
  void run_batch(std::span<Row* const> rows) override;

  /// Makes the result from outputs that are finite.
  using Finish = std::function<Result(const SeenPicture& seen)>;

 protected:
  /// `options` are as for LoadedTask::fingerprint().
  [[nodiscard]] Call picture_call(Finish finish, std::map<std::string, std::string> options) const;
  /// Runs inputs of one size in one call.
  [[nodiscard]] std::vector<SeenPicture> see(std::span<const ImageInput> inputs) const;
  [[nodiscard]] const ImageSpec& image() const { return task_.image(); }

 private:
  const PictureTask& task_;
  Loaded loaded_;
};

/// Takes `images` through a task of pictures, with no options of the call's own.
std::vector<Result> results_for(LoadedTask& loaded, std::span<const Tensor> images);

}  // namespace ortune
