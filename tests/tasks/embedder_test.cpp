#include "ortune/embedder.h"

#include <future>
#include <stdexcept>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

Embedder letters(Pooling pooling = Pooling::max, const Context& context = Context()) {
  return {context,
          letters_model(),
          {.pooling = pooling, .normalize = false, .max_tokens = 4},
          {.overrides = {.threads = 2, .streams = 2}}};
}

/// Text `i` has the letters for the bits of `i % 8`, so its vector is those bits.
std::string text_for(std::size_t i) {
  return std::string((i & 1U) != 0 ? "a " : "") + ((i & 2U) != 0 ? "b " : "") +
         ((i & 4U) != 0 ? "c" : "");
}

bool in_order(const Tensor& vectors, std::size_t first) {
  const auto bits = vectors.data<float>();
  for (std::size_t i = 0; i < bits.size(); ++i) {
    if (bits[i] != static_cast<float>(((first + (i / 3)) >> (i % 3)) & 1U)) return false;
  }
  return true;
}

TEST(Embedder, PoolsAsAsked) {
  EXPECT_THAT(letters(Pooling::mean).embed("b a a c"), ElementsAre(0.5, 0.25, 0.25));
  EXPECT_THAT(letters(Pooling::cls).embed("b a c"), ElementsAre(0, 1, 0));
  EXPECT_THAT(letters(Pooling::last).embed("b a c"), ElementsAre(0, 0, 1));
  EXPECT_THAT(letters(Pooling::mean).embed(""), ElementsAre(0, 0, 0));
}

TEST(Embedder, CountsTextsThatWereCut) {
  EmbedStats stats;
  const Tensor vectors = letters().embed(std::vector<std::string>{"a a a a", "a a a a b"}, &stats);
  EXPECT_THAT(values<float>(vectors), ElementsAre(1, 0, 0, 1, 0, 0));
  EXPECT_EQ(stats.truncated, 1U);
  EXPECT_THAT(stats.truncated_indices, ElementsAre(1));
  EXPECT_EQ(stats.tokens, 8U);
  bool truncated = false;
  EXPECT_THAT(letters().tokenize("a b c a b", &truncated), ElementsAre(1, 2, 3, 1));
  EXPECT_TRUE(truncated);
}

TEST(Embedder, ShortensToUnitLengthOnlyIfItNormalizes) {
  const std::vector<float> vector{0.3F, 0.4F, 0.866F};
  EXPECT_THAT(letters().shorten(vector, 2), ElementsAre(0.3F, 0.4F));
  EXPECT_THAT(Embedder(Context(), letters_model()).shorten(vector, 2),
              ElementsAre(testing::FloatEq(0.6F), testing::FloatEq(0.8F)));
  expect_error(ErrorCode::invalid_argument, "has 3",
               [&] { std::ignore = letters().shorten(vector, 4); });
}

TEST(Embedder, TrustsNoIdsFromElsewhereWithoutSpecialTokens) {
  const Embedder embedder = letters();
  const std::vector<std::vector<std::int32_t>> rows{embedder.tokenize("a c")};
  EXPECT_THAT(values<float>(embedder.embed_tokens(rows)), ElementsAre(1, 0, 1));
  expect_error(ErrorCode::invalid_input, "takes no token ids",
               [&] { embedder.check_tokens(rows[0]); });
}

TEST(Embedder, StreamsInOrderWithoutReadingFarAhead) {
  for (const std::size_t total : {0U, 2048U, 2049U, 20'000U}) {
    std::size_t read = 0;
    std::size_t written = 0;
    const EmbedStats stats = letters().stream(
        [&] { return read < total ? std::optional(text_for(read++)) : std::nullopt; },
        [&](const Tensor& vectors) {
          EXPECT_LE(read - written, 4096U);
          EXPECT_TRUE(in_order(vectors, written));
          written += vectors.size() / 3;
        });
    EXPECT_EQ(written, total);
    EXPECT_EQ(stats.texts, total);
  }
}

TEST(Embedder, ServesManyThreads) {
  const Embedder embedder = letters();
  const auto caller = [&](std::size_t first) {
    std::vector<std::string> texts(first * 700);
    for (std::size_t i = 0; i < texts.size(); ++i) texts[i] = text_for(first + i);
    return in_order(embedder.embed(texts), first);
  };
  std::vector<std::future<bool>> callers(6);
  for (std::size_t id = 0; auto& each : callers) {
    each = std::async(std::launch::async, caller, id++);
  }
  for (auto& each : callers) EXPECT_TRUE(each.get());
}

TEST(Embedder, SurvivesASinkThatThrows) {
  const Embedder embedder = letters();
  const auto endless = [] { return std::optional<std::string>("a"); };
  EXPECT_THROW(
      std::ignore = embedder.stream(endless, [](const Tensor&) { throw std::range_error(""); }),
      std::range_error);
  EXPECT_THAT(embedder.embed("c"), ElementsAre(0, 0, 1));
}

TEST(Embedder, StopsWhenCancelled) {
  const ContextOptions options = ContextOptions::from_environment();
  const Embedder embedder = letters(Pooling::max, Context(options));
  expect_error(ErrorCode::cancelled, "interrupted", [&] {
    std::ignore = embedder.stream([] { return std::optional<std::string>("a"); },
                                  [&](const Tensor&) { options.cancel.cancel(); });
  });
}

TEST(Embedder, NamesATextThatIsNotUtf8) {
  expect_error(ErrorCode::invalid_input, "text 2 is not valid UTF-8",
               [] { std::ignore = letters().embed(std::vector<std::string>{"a", "caf\xE9"}); });
}

TEST(Embedder, TheFingerprintFollowsThePooling) {
  EXPECT_EQ(letters(Pooling::cls).fingerprint(), letters(Pooling::cls).fingerprint());
  EXPECT_NE(letters(Pooling::cls).fingerprint(), letters(Pooling::mean).fingerprint());
}

}  // namespace
}  // namespace ortune::test
