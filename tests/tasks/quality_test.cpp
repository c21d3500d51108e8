#include "tasks/quality.h"

#include <cmath>

#include "support/fixtures.h"
#include "tasks/classes.h"

namespace ortune::test {
namespace {

Results results(const std::vector<std::vector<float>>& rows) {
  Results all(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    all[i] = {{"y", floats(rows[i], {std::ssize(rows[i])})}};
  }
  return all;
}

Results said(const std::string& text) { return {{{"text", Tensor::from_strings({text}, {})}}}; }

TEST(Quality, OfEmbeddingsIsTheMeanAndTheWorstCosine) {
  const Quality quality =
      embedding_quality(results({{1, 0}, {0, 2}}), results({{3, 4}, {0, 1}})).quality;
  EXPECT_NEAR(quality.at(kMeanCosine), 0.8, 1e-6);
  EXPECT_NEAR(quality.at(kCosine), 0.6, 1e-6);
}

TEST(Quality, CountsTheNeighboursThatAreKept) {
  // Along an arc, each of 12 points has all but the farthest one as neighbours.
  std::vector<std::vector<float>> arc(12);
  for (std::size_t i = 0; i < arc.size(); ++i) {
    const auto angle = static_cast<float>(i) / 10;
    arc[i] = {std::cos(angle), std::sin(angle)};
  }
  auto swapped = arc;
  std::swap(swapped.front(), swapped.back());
  EXPECT_EQ(embedding_quality(results(arc), results(arc)).quality.at(kTop10), 1);
  // The ten in between now leave out the other end.
  EXPECT_NEAR(embedding_quality(results(arc), results(swapped)).quality.at(kTop10), 110.0 / 120,
              1e-9);
}

TEST(Quality, OfScoresIsSpearmansWithTies) {
  // The value is that of scipy.stats.spearmanr.
  EXPECT_NEAR(
      ranking_quality(results({{1}, {2}, {3}, {4}, {5}}), results({{5}, {6}, {7}, {8}, {7}}))
          .quality.at(kSpearman),
      0.8207826816681233, 1e-12);
}

TEST(Quality, OfClassesIsTheShareWithTheSameBest) {
  const Measured measured = Classes().measure(results({{1, 2}, {4, 3}}), results({{0, 9}, {3, 4}}));
  EXPECT_EQ(measured.quality.at(kTop1), 0.5);
}

TEST(Quality, OfSeveralLabelsCountsEachThatCrossesOneHalf) {
  const Results before = results({{3, 0.1F, -2}, {3, 1, -2}});
  const Results after = results({{3, -0.1F, -2}, {2, 0.5F, -1}});
  EXPECT_EQ(Classes{.multi_label = true}.measure(before, after).quality.at(kTop1), 0.5);
  EXPECT_EQ(Classes().measure(before, after).quality.at(kTop1), 1);
  // A single logit is always the best, so only its sign can change.
  EXPECT_EQ(Classes().measure(results({{1}, {-1}}), results({{2}, {1}})).quality.at(kTop1), 0.5);
}

TEST(Quality, OfSpeechCountsWordsAndNotTheirDress) {
  const auto error = [](const std::string& reference, const std::string& actual) {
    return transcript_quality(said(reference), said(actual)).quality.at(kWordError);
  };
  EXPECT_EQ(error(" Él didn't go, no.", "él didn’t go no"), 0);
  EXPECT_EQ(error("a b c d", "a x c d e"), 0.5);
  EXPECT_EQ(error("a b c d", "b c d"), 0.25);
  EXPECT_EQ(error("今天很好", "今天不好"), 0.25);
}

}  // namespace
}  // namespace ortune::test
