#include "tasks/detect/boxes.h"

#include <algorithm>
#include <utility>

#include "graph/graph.h"

namespace ortune {
namespace {

constexpr std::size_t kNumbersABox = 5;

Detections objects_in(const Tensors& answer) {
  const auto classes = answer[0].tensor.data<std::int64_t>();
  const auto numbers = answer[1].tensor.data<float>();
  Detections objects(classes.size());
  for (std::size_t i = 0; i < objects.size(); ++i) {
    objects[i] = {.index = static_cast<std::size_t>(classes[i]),
                  .score = numbers[i * kNumbersABox]};
    std::ranges::copy(numbers.subspan((i * kNumbersABox) + 1, 4), objects[i].box.begin());
  }
  std::ranges::stable_sort(objects, std::greater{}, &Detection::score);
  return objects;
}

/// Adds the objects over `threshold` to the weight, and those without a partner to the amount.
void count_unmatched(const Detections& objects, Detections partners, double threshold, Loss& loss) {
  constexpr double kLeastOverlap = 0.75;
  for (const Detection& object : objects) {
    if (object.score <= threshold) break;
    const auto likeness = [&](const Detection& other) {
      if (other.index != object.index) return 0.0;
      return other.box == object.box ? 1 : overlap_of(object.box, other.box);
    };
    const auto best = std::ranges::max_element(partners, {}, likeness);
    ++loss.weight;
    if (best == partners.end() || likeness(*best) < kLeastOverlap) {
      ++loss.amount;
    } else {
      partners.erase(best);
    }
  }
}

}  // namespace

double overlap_of(const Box& a, const Box& b) {
  const auto area = [](const Box& box) {
    return std::max<double>(0, box[2] - box[0]) * std::max<double>(0, box[3] - box[1]);
  };
  const double shared = area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared == 0 ? 0 : shared / (area(a) + area(b) - shared);
}

Detections select_objects(Detections candidates, const BoxLimits& limits) {
  std::ranges::stable_sort(candidates, std::greater{}, &Detection::score);
  Detections objects;
  for (Detection& next : candidates) {
    if (objects.size() == limits.max_objects || next.score <= limits.threshold) break;
    const auto hides = [&](const Detection& kept) {
      return kept.index == next.index && overlap_of(kept.box, next.box) > limits.max_overlap;
    };
    if (limits.max_overlap >= 1 || std::ranges::none_of(objects, hides)) {
      objects.push_back(std::move(next));
    }
  }
  return objects;
}

Tensors boxes_answer(Detections objects) {
  // Scores may be nearly equal, but these uneven sums of the corners hardly ever are.
  std::ranges::sort(objects, {}, [](const Detection& each) {
    const Box& box = each.box;
    return std::pair(each.index, box[0] + (1.37 * box[1]) + (2.11 * box[2]) + (3.03 * box[3]));
  });
  Ints classes;
  std::vector<float> numbers;
  for (const Detection& each : objects) {
    classes.push_back(static_cast<std::int64_t>(each.index));
    numbers.push_back(each.score);
    numbers.insert(numbers.end(), each.box.begin(), each.box.end());
  }
  return {{"classes", tensor_of(classes)},
          {"boxes", tensor_of(numbers, {std::ssize(objects), kNumbersABox})}};
}

Measured box_quality(const Results& reference, const Results& actual, double threshold) {
  std::vector<Loss> losses(reference.size(), {0, 0});
  for (std::size_t i = 0; i < losses.size(); ++i) {
    const Detections expected = objects_in(reference[i]);
    const Detections found = objects_in(actual[i]);
    count_unmatched(expected, found, threshold, losses[i]);
    count_unmatched(found, expected, threshold, losses[i]);
  }
  return averaged({{kSameBoxes, losses}});
}

}  // namespace ortune
