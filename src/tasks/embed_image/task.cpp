#include <fmt/format.h>

#include "base/json.h"
#include "tasks/embed_image/image_vector.h"
#include "tasks/embed_image/options.h"
#include "tasks/floats.h"
#include "tasks/list.h"
#include "tasks/pictures/loaded_pictures.h"
#include "tasks/text/pooling.h"
#include "tasks/towers.h"

namespace ortune {
namespace {

struct EmbedImageTask final : PictureTask {
  using PictureTask::PictureTask;

  [[nodiscard]] std::vector<std::string> answer_names() const override { return {"embedding"}; }

  [[nodiscard]] std::optional<Companion> companion() const override {
    if (!has_towers(ModelAccess::with_head(model(), {}))) return std::nullopt;
    return Companion{&embed_task(), "text"};
  }

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override;

  ImageVector vector;
  bool normalizes = true;

 protected:
  [[nodiscard]] std::map<std::string, std::string> key_options() const override {
    return {{"pooling", std::string(to_string(vector.pooling))},
            {"normalize", normalizes ? "true" : "false"}};
  }
};

class LoadedImageVectors final : public LoadedPictures {
 public:
  LoadedImageVectors(const Context& context, const EmbedImageTask& task,
                     const SessionOptions& session)
      : LoadedPictures(context, task, session), own_(task), width_(task.vector.width) {
    if (width_ > 0) return;
    const ImageInput sample = image_input(image(), Picture{generate_image(0)});
    width_ = vector_of(see({&sample, 1})[0]).size();
  }

  [[nodiscard]] std::size_t width() const override { return width_; }

  [[nodiscard]] std::string describe() const override {
    return dump_json({{"dimensions", width_},
                      {"pooling", to_string(own_.vector.pooling)},
                      {"normalize", own_.normalizes},
                      {"preprocessing", image().preprocessing.describe()}});
  }

  [[nodiscard]] Call call(const OptionValues& /*options*/) override {
    const auto finish = [this](const SeenPicture& seen) {
      Embedding vector = vector_of(seen);
      if (vector.size() == width_) return vector;
      throw Error(ErrorCode::invalid_model,
                  fmt::format("`{}` gave no usable vector", own_.model().name()),
                  fmt::format("it has {} numbers, and not the {} that the model declares",
                              vector.size(), width_),
                  "use the side files of the model that was exported");
    };
    return picture_call(finish, {});
  }

  [[nodiscard]] Tensors answer(const SeenPicture& seen) const override {
    return {{own_.answer_names()[0], float_tensor(vector_of(seen), {1})}};
  }

 private:
  [[nodiscard]] Embedding vector_of(const SeenPicture& seen) const {
    Embedding vector = own_.vector.from(seen.outputs[0].tensor);
    if (own_.normalizes) normalize(vector);
    return vector;
  }

  const EmbedImageTask& own_;
  std::size_t width_;
};

std::shared_ptr<LoadedTask> EmbedImageTask::load(const Context& context,
                                                 const LoadOptions& options) const {
  return std::make_shared<LoadedImageVectors>(context, *this, options.session);
}

TaskFit fits_embed_image(const Model& model, const OptionValues& options) try {
  const bool asked = options.has("pooling") && picture_graph(model);
  if (!asked && !ImageVector::is_declared(model)) return TaskFit::none;
  return read_declared_images(model).preprocessing ? TaskFit::specific : TaskFit::none;
} catch (const Error&) {
  return TaskFit::none;  // Its tensors can be run all the same.
}

std::shared_ptr<const Task> open_embed_image(const Context& context, const Model& given,
                                             const TaskRequest& request) {
  const auto options = request.options.as<ImageEmbedOptions>();
  const Model model = picture_tower(context, given);
  const auto graph = picture_graph(model);
  if (!graph) {
    reject_picture_graph(model, "embed images", "that takes [batch, 3, height, width] alone");
  }
  ImageVector vector = ImageVector::of(model, options.pooling);
  auto task = std::make_shared<EmbedImageTask>(
      embed_image_task(), model, request,
      ImageSpec::of(context, model, *graph, read_declared_images(model),
                    PictureOptions::from(options), request.only_times),
      std::vector{vector.output});
  task->vector = std::move(vector);
  task->normalizes = options.normalize.value_or(true);
  return task;
}

}  // namespace

const TaskSpec& embed_image_task() {
  static const TaskSpec spec{.name = "embed_image",
                             .command = "embed",
                             .class_name = "ImageEmbedder",
                             .noun = "image",
                             .inputs = {InputKind::picture},
                             .result = ResultKind::embedding,
                             .batching = Batching::items,
                             .options = &schema_of<ImageEmbedOptions>(),
                             .measure = embedding_quality,
                             .limits = {kMeanCosineLimit, kWorstCosineLimit},
                             .fits = fits_embed_image,
                             .open = open_embed_image};
  return spec;
}

}  // namespace ortune
