#include "plan/ranges.h"

#include "support/fixtures.h"

namespace ortune::test {
namespace {

Ranges resolve(const ShapeRanges& given) {
  const std::vector<Dimension> text{{.name = "batch"}, {.name = "length"}};
  const GraphInfo graph{
      .inputs = {{.name = "ids", .shape = text},
                 {.name = "mask", .shape = text},
                 {.name = "image", .shape = {{{.name = "batch"}, {.size = 3}, {}}}},
                 {.name = "scale", .shape = {{{.size = 1}}}}}};
  return Ranges::resolve(graph, given);
}

void expect_bad_ranges(const ShapeRanges& given, const std::string& part) {
  expect_error(ErrorCode::invalid_argument, part, [&] { resolve(given); });
}

TEST(Ranges, NamesReachEveryInputAndTheRestStaysOpen) {
  const Ranges ranges = resolve({.dims = {{"batch", {1, 8, 64}}, {"length", {2, 16, 128}}}});
  EXPECT_EQ(profile_text(ranges.max), "ids:64x128,mask:64x128");
  EXPECT_THAT(ranges.open, ElementsAre("image[2]"));
}

TEST(Ranges, TheShapeOfOneInputSpeaksForOthersWithItsNames) {
  const Ranges ranges = resolve({.max_shapes = {{"ids", {4, 32}}, {"image", {4, 3, 9}}}});
  EXPECT_EQ(profile_text(ranges.min), "ids:1x1,image:1x3x1,mask:1x1");
  EXPECT_EQ(profile_text(ranges.opt), "ids:4x32,image:4x3x9,mask:4x32");
  EXPECT_TRUE(ranges.open.empty());
}

TEST(Ranges, RejectsWhatDoesNotFit) {
  expect_bad_ranges({.dims = {{"bacth", {1, 1, 1}}}}, "did you mean `batch`?");
  expect_bad_ranges({.opt_shapes = {{"maks", {1, 1}}}}, "did you mean `mask`?");
  expect_bad_ranges({.shapes = {{"image", {1, 4, 9}}}}, "does not fit");
  expect_bad_ranges({.shapes = {{"ids", {1}}}}, "does not fit");
  expect_bad_ranges({.min_shapes = {{"ids", {8, 1}}}, .max_shapes = {{"ids", {4, 1}}}},
                    "out of order");
  expect_bad_ranges({.dims = {{"batch", {1, 2, 3}}}, .shapes = {{"ids", {4, 1}}}}, "two ranges");
}

TEST(Ranges, ReadsOneTwoOrThreeSizes) {
  EXPECT_EQ(parse_range("8"), (DimensionRange{8, 8, 8}));
  EXPECT_EQ(parse_range("1:64"), (DimensionRange{1, 64, 64}));
  EXPECT_EQ(parse_range("1:8:64"), (DimensionRange{1, 8, 64}));
  for (const char* text : {"", "8:1", "1:2:3:4", "-1", "a"}) {
    expect_error(ErrorCode::invalid_argument, "MIN:OPT:MAX", [&] { parse_range(text); });
  }
}

}  // namespace
}  // namespace ortune::test
