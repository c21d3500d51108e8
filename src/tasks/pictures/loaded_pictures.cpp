#include "tasks/pictures/loaded_pictures.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/stage_timer.h"
#include "ortune/error.h"
#include "tasks/floats.h"

namespace ortune {
namespace {

struct PictureRow final : Row {
  Result finish() override {
    const StageTimer timer(*context, Step::postprocessing);
    if (std::ranges::all_of(seen.outputs, is_finite, &NamedTensor::tensor)) {
      return (*make_result)(seen);
    }
    throw Error(ErrorCode::invalid_model, "the model gives no answer for an image",
                "its output has NaN or Inf",
                "check `--mean` and `--std`, or use a variant of it with more precision");
  }

  Tensors answer() override { return loaded->answer(seen); }

  const Context* context = nullptr;
  const LoadedPictures* loaded = nullptr;
  std::shared_ptr<const LoadedPictures::Finish> make_result;
  ImageInput input;
  SeenPicture seen;
};

/// Each stream has one batch running, and the next one being prepared.
Flow image_flow(const ImageGraph& graph, const Settings& settings) {
  const int waiting = std::max(settings.streams + 1, settings.threads / settings.batch);
  return {.streams = settings.streams,
          .window_items = static_cast<std::size_t>(settings.batch),
          .windows_ahead = static_cast<std::size_t>(settings.streams + waiting),
          .spreads = graph.rows == 0,  // Otherwise every call costs the same.
          .preparers = std::max(settings.threads, settings.streams)};
}

}  // namespace

LoadedPictures::LoadedPictures(const Context& context, const PictureTask& task,
                               const SessionOptions& session)
    : LoadedTask(task),
      task_(task),
      loaded_(load_graph(context, task.model(), task.use(), Batching::items, session)) {
  start(loaded_.engine->context(), loaded_.configuration,
        image_flow(task.image().graph, loaded_.configuration.settings));
}

Call LoadedPictures::picture_call(Finish finish, std::map<std::string, std::string> options) const {
  Call made;
  made.prepare = [this, shared = std::make_shared<const Finish>(std::move(finish))](
                     const Item& item, std::optional<std::size_t> /*index*/) {
    auto row = std::make_unique<PictureRow>();
    row->context = &loaded_.engine->context();
    row->loaded = this;
    row->make_result = shared;
    row->input = image_input(image(), task_.as<Picture>(item));
    return row;
  };
  made.fingerprint = [this, options = std::move(options)] {
    return fingerprint(loaded_.engine->model(), options);
  };
  return made;
}

std::vector<Batch> LoadedPictures::batch(std::span<const std::size_t> costs, bool /*others_busy*/) {
  return batches_in_order(costs.size(), configuration().settings.batch);
}

std::vector<SeenPicture> LoadedPictures::see(std::span<const ImageInput> inputs) const {
  const Tensors call = image_batch(image(), inputs);
  const Tensors outputs = loaded_.engine->run(call, task_.outputs());
  const Shape& given = call[0].tensor.shape();
  std::vector<SeenPicture> seen(inputs.size());
  for (const auto& [name, output] : outputs) {
    if (output.shape().size() < 2 || output.shape()[0] != given[0]) {
      throw Error(ErrorCode::invalid_model, "the model does not give a row for each image",
                  fmt::format("for {} it gives {}", to_string(given), to_string(output.shape())),
                  "`ortune run` runs any model");
    }
    for (std::size_t i = 0; i < seen.size(); ++i) {
      seen[i].framing = inputs[i].framing;
      seen[i].outputs.push_back({name, output.rows(i, 1)});
    }
  }
  return seen;
}

void LoadedPictures::run_batch(std::span<Row* const> rows) {
  std::vector<ImageInput> inputs;
  inputs.reserve(rows.size());
  for (Row* row : rows) inputs.push_back(std::move(dynamic_cast<PictureRow&>(*row).input));
  // Padding pictures to one size would change their answers.
  for (std::size_t done = 0; done < rows.size();) {
    const auto rest = std::span(inputs).subspan(done);
    for (SeenPicture& each : see(rest.first(alike_at_start(rest)))) {
      dynamic_cast<PictureRow&>(*rows[done++]).seen = std::move(each);
    }
  }
}

std::vector<Result> results_for(LoadedTask& loaded, std::span<const Tensor> images) {
  const Call call = loaded.call({});
  std::vector<Result> results;
  loaded.pipeline().run(
      images.size(), [&](std::size_t index) { return call.prepare(Picture{images[index]}, index); },
      [&](std::size_t /*index*/, Row* row) { results.push_back(row->finish()); });
  return results;
}

}  // namespace ortune
