#include "tasks/detect/detector_outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/named.h"
#include "base/strings.h"
#include "models/side_files.h"
#include "ortune/error.h"
#include "tasks/floats.h"

namespace ortune {
namespace {

constexpr std::size_t kCorners = 4;
constexpr std::size_t kFinalRow = 6;  // A box, its score and its class.
constexpr std::size_t kUsualObjects = 300;

/// One picture's part of an output of three axes.
class OutputMatrix {
 public:
  explicit OutputMatrix(const Tensor& output)
      : floats_(converted(output, DataType::float32)),
        rows_(static_cast<std::size_t>(output.shape()[1])),
        columns_(output.shape().size() == 3 ? static_cast<std::size_t>(output.shape()[2]) : 1) {}

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return columns_; }
  [[nodiscard]] std::span<const float> row(std::size_t index) const {
    return floats_.data<float>().subspan(index * columns_, columns_);
  }

 private:
  Tensor floats_;
  std::size_t rows_;
  std::size_t columns_;
};

[[noreturn]] void reject_outputs(const SeenPicture& seen, std::size_t labels) {
  throw Error(
      ErrorCode::invalid_model, "cannot tell how the model gives its boxes",
      fmt::format("`{}` is {}, and {} named", seen.outputs[0].name,
                  to_string(seen.outputs[0].tensor.shape()),
                  labels == 1 ? "1 class is" : fmt::format("{} classes are", labels)),
      "pass `--labels` with one name for each class; `ortune run` gives the outputs as they are");
}

Box corners_of(std::span<const float> numbers) {
  return {numbers[0], numbers[1], numbers[2], numbers[3]};
}

/// From a centre and a size, in units of `unit`.
Box around_centre(std::span<const float> numbers, ImageSize unit = {1, 1}) {
  const auto across = static_cast<float>(unit.width);
  const auto down = static_cast<float>(unit.height);
  return {(numbers[0] - (numbers[2] / 2)) * across, (numbers[1] - (numbers[3] / 2)) * down,
          (numbers[0] + (numbers[2] / 2)) * across, (numbers[1] + (numbers[3] / 2)) * down};
}

std::size_t class_from(float number) {
  return static_cast<std::size_t>(std::clamp(number, 0.F, 1e9F));
}

void add_best_class(std::span<const float> scores, float factor, const Box& box, double least,
                    Detections& all) {
  const auto best = std::ranges::max_element(scores);
  if (*best * factor <= least) return;
  all.push_back({.index = static_cast<std::size_t>(best - scores.begin()),
                 .score = *best * factor,
                 .box = box});
}

/// `[4 + classes, anchors]`, which is read along its rows.
void read_columns(const OutputMatrix& output, double least, Detections& all) {
  const auto first = output.row(kCorners);
  std::vector<float> best(first.begin(), first.end());
  for (std::size_t row = kCorners + 1; row < output.rows(); ++row) {
    std::ranges::transform(best, output.row(row), best.begin(),
                           [](float a, float b) { return std::max(a, b); });
  }
  for (std::size_t anchor = 0; anchor < best.size(); ++anchor) {
    if (best[anchor] <= least) continue;
    const auto at = [&](std::size_t row) { return output.row(row)[anchor]; };
    std::size_t index = 0;
    while (at(kCorners + index) != best[anchor]) ++index;
    all.push_back({.index = index,
                   .score = best[anchor],
                   .box = around_centre(std::array{at(0), at(1), at(2), at(3)})});
  }
}

void read_scaled(const SeenPicture& seen, double least, DetectorOutputs::Candidates& found) {
  const OutputMatrix labels(seen.outputs[0].tensor);
  const OutputMatrix boxes(seen.outputs[1].tensor);
  const OutputMatrix scores(seen.outputs[2].tensor);
  if (boxes.columns() != kCorners || labels.rows() != boxes.rows() ||
      scores.rows() != boxes.rows()) {
    reject_outputs(seen, 0);
  }
  const ImageSize fed = seen.framing.input_in_given_pixels();
  const ImageSize input = seen.framing.input;
  const auto across = static_cast<float>(input.width) / static_cast<float>(fed.width);
  const auto down = static_cast<float>(input.height) / static_cast<float>(fed.height);
  for (std::size_t i = 0; i < boxes.rows(); ++i) {
    const auto box = boxes.row(i);
    if (scores.row(i)[0] <= least) continue;
    found.all.push_back({.index = class_from(labels.row(i)[0]),
                         .score = scores.row(i)[0],
                         .box = {box[0] * across, box[1] * down, box[2] * across, box[3] * down}});
  }
  found.usual.max_objects = boxes.rows();
}

bool is_listed(std::string_view types, const std::string& type) {
  return contains(types, ' ' + type + ' ');
}

}  // namespace

std::optional<DetectorOutputs> DetectorOutputs::find(const Model& model, const ImageGraph& graph,
                                                     std::size_t labels) {
  const std::vector<ValueInfo>& outputs = model.info().outputs;
  DetectorOutputs found;
  found.labels_ = labels;
  const auto has = [&](Family family, std::vector<std::string> names) {
    found.family_ = family;
    found.names_ = std::move(names);
    return std::ranges::all_of(found.names_, [&](const std::string& name) {
      return find_named(outputs, name) != nullptr;
    });
  };
  if (has(Family::queries, {"logits", "pred_boxes"}) ||
      has(Family::queries, {"pred_logits", "pred_boxes"})) {
    found.model_type_ =
        with_side_file(ModelAccess::files(model), "config.json", [](const Json& config) {
          return optional_member<std::string>(config, "model_type").value_or("");
        });
    return found;
  }
  if (graph.sizes && has(Family::scaled, {"labels", "boxes", "scores"})) return found;
  const auto made = Ultralytics::of(model.info());
  if (outputs.empty() || (made ? made->task != "detect" : outputs.size() > 1)) {
    return std::nullopt;
  }
  const ValueInfo& first = outputs[0];
  if (!is_floating(first.type) || (first.shape && first.shape->size() != 3) ||
      first.name == "last_hidden_state" || first.name == "predicted_depth") {
    return std::nullopt;
  }
  if (made) {
    found.ultralytics_ = *made;
    found.labels_ = made->names.size();
  }
  has(Family::yolo, {first.name});
  return found;
}

void DetectorOutputs::read_queries(const SeenPicture& seen, double least, Candidates& found) const {
  const OutputMatrix logits(seen.outputs[0].tensor);
  const OutputMatrix boxes(seen.outputs[1].tensor);
  const std::size_t classes = logits.columns();
  // The first kind has one more logit, for no object. The others keep the best pairs of query and
  // class.
  const bool by_softmax = is_listed(" detr table-transformer yolos ", model_type_);
  const bool keeps_hundred = is_listed(" conditional_detr dab-detr deformable_detr ", model_type_);
  const bool by_sigmoid = keeps_hundred || is_listed(" d_fine rt_detr rt_detr_v2 ", model_type_);
  const bool has_none = by_softmax || (!by_sigmoid && classes == labels_ + 1);
  if (boxes.columns() != kCorners || boxes.rows() != logits.rows() ||
      classes < (has_none ? 2U : 1U) || (!by_sigmoid && !has_none && classes != labels_)) {
    reject_outputs(seen, labels_);
  }
  found.usual.max_objects = keeps_hundred ? 100 : logits.rows();
  found.in_fixed_order = has_none;
  // As in transformers, a box is relative to the picture, and not to any zeros beside it.
  const ImageSize unit = seen.framing.framed;
  std::vector<float> scores(classes);
  for (std::size_t query = 0; query < logits.rows(); ++query) {
    const Box box = around_centre(boxes.row(query), unit);
    const auto own = logits.row(query);
    if (has_none) {
      const float largest = std::ranges::max(own);
      std::ranges::transform(own, scores.begin(),
                             [&](float each) { return std::exp(each - largest); });
      const float sum = std::accumulate(scores.begin(), scores.end(), 0.F);
      add_best_class(std::span(scores).first(classes - 1), 1 / sum, box, least, found.all);
      continue;
    }
    for (std::size_t index = 0; index < classes; ++index) {
      const float score = 1 / (1 + std::exp(-own[index]));
      if (score > least) found.all.push_back({.index = index, .score = score, .box = box});
    }
  }
}

bool DetectorOutputs::are_final(std::size_t rows) const {
  constexpr std::size_t kMostFinalRows = 1000;
  // A YOLOv5 of one class has rows of that length too, and so has an older RT-DETR of two.
  if (ultralytics_.is_detr) return ultralytics_.names_head || labels_ != 2;
  return labels_ > 1 || (!ultralytics_.is_classic && rows <= kMostFinalRows);
}

void DetectorOutputs::read_yolo(const SeenPicture& seen, double least, Candidates& found) const {
  const OutputMatrix output(seen.outputs[0].tensor);
  const Ultralytics& made = ultralytics_;
  const std::size_t columns = output.columns();
  const auto holds_classes = [&](std::size_t size, std::size_t others) {
    return labels_ > 0 ? size == labels_ + others
                       : size > others && size <= std::min(output.rows(), columns);
  };
  const bool is_final = columns == kFinalRow && are_final(output.rows());
  found.usual.max_objects = kUsualObjects;
  found.in_fixed_order = !is_final && !made.is_detr;
  if (found.in_fixed_order) found.usual.max_overlap = 0.7;
  if (found.in_fixed_order && holds_classes(output.rows(), kCorners)) {
    read_columns(output, least, found.all);
    return;
  }
  if (!is_final && !holds_classes(columns, made.is_detr ? kCorners : kCorners + 1)) {
    reject_outputs(seen, labels_);
  }
  if (found.in_fixed_order) found.usual = {found.usual.threshold, 0.45, 1000};  // YOLOv5's.
  for (std::size_t i = 0; i < output.rows(); ++i) {
    const auto row = output.row(i);
    const Box box = around_centre(row, made.is_detr ? seen.framing.input : ImageSize{1, 1});
    if (is_final && row[kCorners] > least) {
      found.all.push_back({.index = class_from(row[kCorners + 1]),
                           .score = row[kCorners],
                           .box = made.is_detr ? box : corners_of(row)});
    } else if (!is_final && made.is_detr) {
      add_best_class(row.subspan(kCorners), 1, box, least, found.all);
    } else if (!is_final && row[kCorners] > least) {
      add_best_class(row.subspan(kCorners + 1), row[kCorners], box, least, found.all);
    }
  }
}

DetectorOutputs::Candidates DetectorOutputs::candidates(const SeenPicture& seen,
                                                        std::optional<double> least) const {
  Candidates found{.usual = {.threshold = usual_threshold()}};
  for (const NamedTensor& each : seen.outputs) {
    if (each.tensor.shape().size() > 3) reject_outputs(seen, labels_);
  }
  const double floor = least.value_or(usual_threshold());
  switch (family_) {
    case Family::queries: read_queries(seen, floor, found); break;
    case Family::scaled: read_scaled(seen, floor, found); break;
    case Family::yolo: read_yolo(seen, floor, found); break;
  }
  return found;
}

Box DetectorOutputs::in_picture(Box box, const Framing& framing) const {
  for (std::size_t i = 0; i < box.size(); ++i) {
    const auto side = i % 2 == 0 ? &ImageSize::width : &ImageSize::height;
    const auto given = static_cast<float>(framing.given.*side);
    box[i] = (box[i] - static_cast<float>(framing.margin.*side)) * given /
             static_cast<float>(framing.resized.*side);
    if (is_yolo() && !ultralytics_.is_detr) box[i] = std::clamp(box[i], 0.F, given);
  }
  return box;
}

}  // namespace ortune
