#include "tasks/detect/loaded_detect.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "ortune/error.h"
#include "tasks/detect/options.h"
#include "tasks/floats.h"

namespace ortune {
namespace {

BoxLimits limits_of(const DetectOptions& options, const BoxLimits& usual) {
  return {options.threshold.value_or(usual.threshold),
          options.max_overlap.value_or(usual.max_overlap),
          options.max_objects ? static_cast<std::size_t>(*options.max_objects) : usual.max_objects};
}

/// Numbers that change little if the candidates do, even where nearly equal scores change places:
/// the best scores in order, and the sum of their boxes by how far each is ahead of the rest.
std::vector<float> summary_of(const DetectorOutputs::Candidates& candidates) {
  constexpr std::size_t kBest = 64;
  Detections best(kBest + 1);
  std::ranges::partial_sort_copy(candidates.all, best, std::greater{}, &Detection::score,
                                 &Detection::score);
  // The 1 keeps the relative error small where all scores are near 0.
  std::vector<float> numbers{0, 0, 0, 0, 1};
  for (const Detection& each : best) {
    numbers.push_back(each.score);
    for (std::size_t i = 0; i < each.box.size(); ++i) {
      numbers[i] += (each.score - best.back().score) * each.box[i] / kBest;
    }
  }
  const std::size_t step = (candidates.all.size() / kBest) | 1U;
  for (std::size_t i = 0; candidates.in_fixed_order && i < candidates.all.size(); i += step) {
    numbers.insert(numbers.end(), candidates.all[i].box.begin(), candidates.all[i].box.end());
  }
  return numbers;
}

}  // namespace

void check_limits(const DetectOptions& options) {
  const auto is_share = [](std::optional<double> value) {
    return !value || (value >= 0 && value <= 1);
  };
  if (is_share(options.threshold) && is_share(options.max_overlap) &&
      options.max_objects.value_or(1) > 0) {
    return;
  }
  throw Error(ErrorCode::invalid_argument, "a limit on the objects is out of range",
              "`threshold` and `max_overlap` are from 0 to 1, and `max_objects` is 1 or more",
              "leave it at its default");
}

LoadedDetect::LoadedDetect(const Context& context, const PictureTask& task,
                           const DetectorOutputs& outputs, const DetectOptions& options,
                           const SessionOptions& session)
    : LoadedPictures(context, task, session), outputs_(outputs), options_(options) {
  labels_ = options.labels;
}

std::string LoadedDetect::describe() const {
  return dump_json({{"preprocessing", image().preprocessing.describe()},
                    {"labels", labels_},
                    {"threshold", options_.threshold.value_or(outputs_.usual_threshold())}});
}

Call LoadedDetect::call(const OptionValues& options) {
  const auto asked = options.as(DetectOptions{.threshold = options_.threshold,
                                              .max_overlap = options_.max_overlap,
                                              .max_objects = options_.max_objects});
  check_limits(asked);
  const auto finish = [this, asked](const SeenPicture& seen) {
    auto candidates = outputs_.candidates(seen, asked.threshold);
    Detections objects =
        select_objects(std::move(candidates.all), limits_of(asked, candidates.usual));
    for (Detection& each : objects) {
      each.box = outputs_.in_picture(each.box, seen.framing);
      if (each.index < labels_.size()) each.label = labels_[each.index];
    }
    return objects;
  };
  return picture_call(finish, {{"limits", OptionValues::of(asked).text()}});
}

Tensors LoadedDetect::answer(const SeenPicture& seen) const {
  Tensors answer = boxes_answer({});
  std::vector<float> summary{NAN};
  if (std::ranges::all_of(seen.outputs, is_finite, &NamedTensor::tensor)) {
    auto candidates = outputs_.candidates(seen, -INFINITY);
    // As shares of the input, corners and scores weigh alike in the relative error.
    const auto side =
        static_cast<float>(std::max(seen.framing.input.height, seen.framing.input.width));
    for (Detection& each : candidates.all) {
      for (float& corner : each.box) corner /= side;
    }
    summary = summary_of(candidates);
    BoxLimits limits = limits_of(options_, candidates.usual);
    limits.threshold = std::max(limits.threshold - kScoreSlack, limits.threshold / 2);
    answer = boxes_answer(select_objects(std::move(candidates.all), limits));
  }
  answer.push_back({"candidates", float_tensor(summary)});
  return answer;
}

}  // namespace ortune
