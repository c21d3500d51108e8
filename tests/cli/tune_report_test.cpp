#include "cli/tune_report.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/strings.h"
#include "cli/html/chart.h"
#include "cli/stage_line.h"
#include "cli/tune_words.h"
#include "cli/wrap.h"

namespace ortune::cli {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class TuneText : public testing::Test {
 protected:
  TuneText() {
    report.items = "texts";
    report.baseline = "default options";
    report.careful = "sorted batches, 2 streams of 1 thread";
    report.gains = {{GainSource::fusion, 1.2}, {GainSource::precision, 1.25}};
    report.plan.providers = {"cpu"};
    report.plan.over_careful = Ratio{1.5, 1.4, 1.6};
    add("plain ONNX Runtime", Verdict::baseline, 50);
    add("default", Verdict::slower, 100).careful = true;
    add("fused", Verdict::chosen, 150).rewrites = "fuse";
  }

  Trial& add(std::string name, Verdict verdict, double speed) {
    Trial& trial = report.trials.emplace_back();
    trial.name = std::move(name);
    trial.verdict = verdict;
    trial.items_per_second = speed;
    trial.over_careful = Ratio{speed / 100, speed / 110, speed / 90};
    return trial;
  }

  /// With single spaces in place of the layout.
  [[nodiscard]] std::string prose(bool every_trial = false) const {
    Words all;
    for (const std::string& line : split(report_text(report, every_trial), '\n')) {
      for (const std::string& word : split(line, ' ')) {
        if (!word.empty()) all.push_back(word);
      }
    }
    return join(all, " ");
  }

  TuneReport report;
};

TEST_F(TuneText, LeadsWithTheGainOverCareAndItsSources) {
  EXPECT_THAT(prose(), StartsWith("The plan is 1.50x as fast as ONNX Runtime set up with care (95% "
                                  "interval 1.40 to 1.60). why: 1.20x from fused operators, 1.25x "
                                  "from lower precision"));
}

TEST_F(TuneText, ClaimsNothingWhenTheIntervalIncludesOne) {
  report.plan.over_careful = Ratio{1.44, 0.98, 1.9};
  EXPECT_THAT(prose(), AllOf(StartsWith("Nothing was gained."), HasSubstr("0.98 to 1.90"),
                             Not(HasSubstr("1.44")), Not(HasSubstr("why:"))));
  report.plan.over_careful = Ratio{};
  EXPECT_THAT(prose(), AllOf(StartsWith("Nothing was gained."), Not(HasSubstr("1.00 to 1.00"))));
  report.plan.over_careful = Ratio{1.05, 1.002, 1.1};
  EXPECT_THAT(prose(), HasSubstr("interval 1.002 to 1.100"));
}

TEST_F(TuneText, SaysWhenThePlanIsSlowerOrWasNotTimed) {
  report.plan.over_careful = Ratio{0.7, 0.6, 0.8};
  EXPECT_THAT(prose(), AllOf(StartsWith("The plan is slower than"), HasSubstr("0.70x its speed")));
  report.plan.over_careful.reset();
  EXPECT_THAT(prose(), AllOf(StartsWith("The plan was not timed"), Not(HasSubstr("why:"))));
}

TEST_F(TuneText, ComparesWithPlainOnlyIfThatWasTimed) {
  report.plan.speedup = {3, 2.9, 3.1};
  EXPECT_THAT(prose(), Not(HasSubstr("as fast as plain")));
  report.gains_of_care = {{GainSource::batching, 2}};
  EXPECT_THAT(prose(), AllOf(HasSubstr("care alone gives 2.00x from batching"),
                             HasSubstr("3.00x as fast as plain")));
}

TEST_F(TuneText, PutsThePlanInPlainWords) {
  report.plan.settings = {.threads = 2, .streams = 2, .arena = false, .batch_tokens = 512};
  report.plan.providers = {"cuda"};
  report.plan.module_providers = {{"decoder", {"cpu"}}};
  report.plan.recipe.rewrites = {{.name = "fp16", .module = "encoder"}};
  EXPECT_THAT(prose(),
              AllOf(HasSubstr("2 batches at a time on 2 threads, up to 512 tokens a batch"),
                    HasSubstr("memory freed after each call"),
                    HasSubstr("2 batches at a time on 1 thread each"),
                    HasSubstr("the decoder on the CPU"), HasSubstr("16-bit floats in the encoder"),
                    Not(HasSubstr("stream")), Not(HasSubstr("arena"))));
  EXPECT_EQ(words::spelt_out("int8; 1 stream, no spin, shipped 2 streams"),
            "int8; 1 batch at a time, idle threads sleep, shipped 2 streams");
}

TEST_F(TuneText, BoundsALossFromAboveAndAShareFromBelow) {
  report.plan.quality = {
      {"accuracy_loss", 0.002}, {"accuracy", 0.791}, {"reference_accuracy", 0.793}, {"top1", 0.95}};
  report.plan.evidence = {493, {{"accuracy_loss", 0.01512}, {"top1", 0.93188}}};
  EXPECT_THAT(prose(), AllOf(HasSubstr("accuracy lost 0.2% at most 1.6%"),
                             HasSubstr("right by the labels 79.1% right with the original 79.3%"),
                             HasSubstr("same top class 95.0% at least 93.1%")));
}

TEST_F(TuneText, NamesABudgetThatWouldDo) {
  report.budget_seconds = 9.99;
  report.needed_seconds = 41;
  EXPECT_THAT(prose(), HasSubstr("10 s was too short to try everything. `--budget=45s`"));
  report.needed_seconds = 121;
  EXPECT_THAT(prose(), HasSubstr("`--budget=3m`"));
}

TEST_F(TuneText, FoldsVariationsButNoFailureAndNoKindAtItsBest) {
  add("fused, 64 tokens", Verdict::no_gain, 155).rewrites = "fuse";
  add("cuda, small", Verdict::slower, 60).providers = {"cuda"};
  add("cuda, large", Verdict::slower, 70).providers = {"cuda"};
  add("9 threads", Verdict::crashed, 0).detail = "signal 11";
  EXPECT_THAT(prose(), AllOf(HasSubstr("cuda, large"), HasSubstr("crashed - signal 11"),
                             HasSubstr("2 more variations"), Not(HasSubstr("64 tokens")),
                             Not(HasSubstr("cuda, small"))));
  EXPECT_THAT(prose(true),
              AllOf(HasSubstr("64 tokens"), HasSubstr("cuda, small"), Not(HasSubstr("Not shown"))));
}

TEST_F(TuneText, NoTextMakesALineWiderThanEightyColumns) {
  std::string text = "\x1b[2J\n" + std::string(200, 'x');
  for (int count = 0; count < 60; ++count) text += count % 50 == 0 ? " 語" : "語";
  add(text, Verdict::inaccurate, 1e9).detail = text;
  report.notes = report.unused = {text};
  report.careful = report.inputs = report.changed_results = report.plan.runtime = text;
  report.plan.quality = {{"cosine", 0.99}, {"reference_accuracy", 1}};
  report.plan.evidence = {100, {{"within_worst", 1}}};
  for (const std::string& line : split(report_text(report, true), '\n')) {
    EXPECT_LE(display_width(line), 80U) << line;
    EXPECT_THAT(line, Not(HasSubstr("\x1b")));
  }
}

TEST(WrapLines, BreaksAtSpacesAndElseBetweenCharacters) {
  EXPECT_THAT(wrap_lines("one two three", 7, 2), ElementsAre("one two", "  three"));
  EXPECT_THAT(wrap_lines("語語語", 5), ElementsAre("語語", "語"));
  EXPECT_THAT(wrap_lines("", 5), ElementsAre(""));
}

TEST(StageLine, KeepsThePhaseAndTheBestWithinAnyWidth) {
  Progress progress{.label = "tuning",
                    .unit = Progress::Unit::milliseconds,
                    .done = 12'400,
                    .phase = "precision",
                    .current = "int8"};
  EXPECT_EQ(stage_line(progress, 79), "12 s | precision: int8");
  progress.total = 59'990;
  progress.current += std::string(100, 'x');
  progress.best = "1.31x (fused)";
  EXPECT_THAT(stage_line(progress, 79),
              AllOf(StartsWith("12/60 s | precision: int8"), HasSubstr("best 1.31x (fused)")));
  for (std::size_t columns = 0; columns < 200; ++columns) {
    EXPECT_LE(display_width(stage_line(progress, columns)), columns);
  }
  EXPECT_EQ(stage_notice(progress), "tuning: precision (12/60 s); best so far 1.31x (fused)");
}

TEST(ChartMarkup, NeedsTwoValuesOfXAndLabelsPointsThatCoincide) {
  Chart chart;
  std::vector<Point>& points = series_with(chart, {"<a>", series_colour(0)}).points;
  for (int index = 0; index < 8; ++index) {
    points.push_back({1, 5, fmt::format("<{}>", index), 4, 6});
  }
  EXPECT_EQ(markup_of(chart), "");
  points.push_back({2, 3, "other"});
  const std::string markup = markup_of(chart);
  for (int index = 0; index < 8; ++index) {
    EXPECT_THAT(markup, HasSubstr(fmt::format("&#60;{}&#62;</text>", index)));
  }
  EXPECT_THAT(markup, HasSubstr("&#60;a&#62;</span>"));
}

}  // namespace
}  // namespace ortune::cli
