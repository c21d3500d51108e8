#include "tasks/detect/boxes.h"

#include "support/fixtures.h"

namespace ortune::test {
namespace {

/// A square with sides of 10. Two that are `d` apart overlap by (10 - d) / (10 + d).
Detection square_at(float left, float score, std::size_t index = 0) {
  return {.index = index, .score = score, .box = {left, 0, left + 10, 10}};
}

std::vector<float> selected_lefts(const Detections& candidates, const BoxLimits& limits) {
  std::vector<float> lefts;
  for (const Detection& each : select_objects(candidates, limits)) lefts.push_back(each.box[0]);
  return lefts;
}

double share_of_same_boxes(const std::vector<Detections>& reference,
                           const std::vector<Detections>& actual) {
  const auto answers = [](const std::vector<Detections>& pictures) {
    Results all;
    for (const Detections& objects : pictures) all.push_back(boxes_answer(objects));
    return all;
  };
  return box_quality(answers(reference), answers(actual), 0.5).quality.at(kSameBoxes);
}

TEST(Boxes, OverlapIsIntersectionOverUnion) {
  EXPECT_DOUBLE_EQ(overlap_of({0, 0, 10, 10}, {5, 0, 15, 10}), 1.0 / 3);
  EXPECT_EQ(overlap_of({0, 0, 10, 10}, {20, 20, 30, 30}), 0);
  EXPECT_EQ(overlap_of({5, 5, 5, 5}, {5, 5, 5, 5}), 0);
}

TEST(Boxes, TheBestOverTheThresholdAreSelected) {
  const Detections all{square_at(0, 0.5F), square_at(1, 0.7F), square_at(2, 0.9F)};
  EXPECT_THAT(selected_lefts(all, {.threshold = 0.5, .max_objects = 9}), ElementsAre(2, 1));
  EXPECT_THAT(selected_lefts(all, {.max_objects = 1}), ElementsAre(2));
}

TEST(Boxes, OnlyAKeptBoxOfTheSameClassHidesAnother) {
  // The second is hidden, so it neither hides the third nor counts towards the most.
  const Detections all{square_at(0, 0.9F), square_at(3, 0.8F), square_at(6, 0.7F),
                       square_at(1, 0.6F, 1)};
  EXPECT_THAT(selected_lefts(all, {.max_overlap = 0.5, .max_objects = 3}), ElementsAre(0, 6, 1));
}

TEST(Boxes, PartnersHaveOneClassAndPlaceInAnyOrder) {
  const Detections two{square_at(0, 0.9F), square_at(50, 0.8F)};
  EXPECT_EQ(share_of_same_boxes({two}, {{square_at(51, 0.9F), square_at(1, 0.8F)}}), 1);
  EXPECT_EQ(share_of_same_boxes({two}, {{two[0], square_at(52, 0.8F)}}), 0.5);
  EXPECT_EQ(share_of_same_boxes({two}, {{two[0], square_at(50, 0.8F, 1)}}), 0.5);
}

TEST(Boxes, LostAndDoubledOnesCountAlikeOverAllPictures) {
  const Detections one{square_at(0, 0.9F)};
  const Detections doubled{one[0], square_at(1, 0.8F)};
  EXPECT_DOUBLE_EQ(share_of_same_boxes({one, one, {}}, {doubled, one, {}}), 0.8);
  EXPECT_DOUBLE_EQ(share_of_same_boxes({doubled, one, {}}, {one, one, {}}), 0.8);
}

TEST(Boxes, OneUnderTheThresholdIsAPartnerButNeedsNone) {
  const Detections under{square_at(0, 0.49F), square_at(50, 0.48F)};
  EXPECT_EQ(share_of_same_boxes({{square_at(0, 0.51F)}}, {under}), 1);
}

}  // namespace
}  // namespace ortune::test
