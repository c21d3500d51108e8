#include "ortune/classifier.h"

#include <future>

#include "base/strings.h"
#include "graph/document.h"
#include "ortune/task.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

/// Its classes are the red, green and blue of a picture that is shrunk to one pixel.
Model colours_model(std::map<std::string, std::string> files = {
                        {"preprocessor_config.json", R"({"size": 1, "do_normalize": false})"}}) {
  const auto declare = [](const char* name, std::vector<Dimension> shape) {
    return Declaration{{.name = name, .type = DataType::float32, .shape = std::move(shape)}};
  };
  Document document{.opsets = {{"", 17}}};
  document.graph = {.name = "colours",
                    .inputs = {declare("x", {{}, {3}, {1}, {1}})},
                    .outputs = {declare("logits", {{}, {3}})},
                    .nodes = {{.op = "Flatten", .inputs = {"x"}, .outputs = {"logits"}}}};
  ExternalFiles weights;
  const std::string graph = document.serialise(weights);
  return Model::from_bytes({bytes_of(graph).begin(), bytes_of(graph).end()}, std::move(files));
}

Classifier colours() {
  return {Context(), colours_model(), {}, {.overrides = {.threads = 2, .streams = 2, .batch = 3}}};
}

/// Red, green and blue in turn.
Tensor picture(std::size_t index) {
  Tensor image(DataType::uint8, {1, 1, 3});
  image.mutable_data<std::uint8_t>()[index % 3] = 255;
  return image;
}

TEST(Classifier, GivesTheSameForOneAndForManyOnAnyThread) {
  const Classifier classifier = colours();
  std::vector<Tensor> images(20);
  for (std::size_t i = 0; i < images.size(); ++i) images[i] = picture(i);
  auto other = std::async(std::launch::async, [&] { return classifier.classify(images, 1); });
  for (const auto& results : {classifier.classify(images, 1), other.get()}) {
    for (std::size_t i = 0; i < images.size(); ++i) {
      EXPECT_EQ(results.at(i).at(0).index, i % 3);
      EXPECT_EQ(results[i][0].score, classifier.classify(images[i])[0].score);
    }
  }
  EXPECT_TRUE(classifier.classify(std::span<const Tensor>()).empty());
}

TEST(Classifier, GivesProbabilitiesEvenIfTheModelDeclaresARegression) {
  const Model model =
      colours_model({{"preprocessor_config.json", R"({"size": 1, "do_normalize": false})"},
                     {"config.json", R"({"problem_type": "regression"})"}});
  // The softmax of 1, 0 and 0.
  EXPECT_NEAR(Classifier(Context(), model).classify(picture(0)).at(0).score, 0.5761, 1e-4);
}

TEST(Classifier, ReadsOnlyAFewBatchesAheadOfItsResults) {
  std::size_t given = 0;
  std::size_t taken = 0;
  colours().stream([&] { return given < 100 ? std::optional(picture(given++)) : std::nullopt; },
                   [&](std::size_t index, const Predictions& predictions) {
                     EXPECT_EQ(index, taken++);
                     EXPECT_EQ(predictions.at(0).index, index % 3);
                     EXPECT_LT(given, taken + 20);
                   });
  EXPECT_EQ(taken, 100);
}

TEST(Classifier, GoesOnWorkingAfterATensorThatIsNoPicture) {
  const Classifier classifier = colours();
  std::vector<Tensor> images(20, picture(1));
  images[7] = Tensor(DataType::uint8, {0, 4, 3});
  expect_error(ErrorCode::invalid_input, "[0, 4, 3]",
               [&] { std::ignore = classifier.classify(images); });
  EXPECT_EQ(classifier.classify(std::span(images).first(7)).at(6).at(0).index, 1);
}

TEST(ImageTask, IsDetectedOnlyWhereTheFilesSaySo) {
  EXPECT_EQ(task_of(Context(), colours_model()), "classify");
  EXPECT_EQ(task_of(Context(), colours_model({})), "tensors");
  EXPECT_EQ(task_of(Context(), letters_model()), "embed");
}

}  // namespace
}  // namespace ortune::test
