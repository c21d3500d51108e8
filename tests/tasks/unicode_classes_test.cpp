// ortune derives its character classes from the system's ICU. They must equal the classes that
// scripts/unicode_classes.py records from Hugging Face `tokenizers`.

#include <gmock/gmock.h>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "media/tokenizer/unicode.h"

namespace ortune::unicode::recorded {
namespace {

struct Range {
  std::uint32_t first;
  std::uint32_t last;
};

#include "tasks/unicode_classes.inc"

std::vector<std::uint32_t> disagreements(std::span<const Range> ranges, bool (*belongs)(char32_t)) {
  std::vector<std::uint32_t> codes;
  for (std::uint32_t code = 0; code <= 0x10FFFF; ++code) {
    if (!ranges.empty() && ranges.front().last < code) ranges = ranges.subspan(1);
    const bool expected = !ranges.empty() && ranges.front().first <= code;
    if (belongs(static_cast<char32_t>(code)) != expected) codes.push_back(code);
  }
  return codes;
}

TEST(UnicodeClasses, EqualThoseOfTokenizersForEveryCodePoint) {
  using testing::IsEmpty;
  EXPECT_THAT(disagreements(kControl, is_control), IsEmpty());
  EXPECT_THAT(disagreements(kIdeograph, is_ideograph), IsEmpty());
  EXPECT_THAT(disagreements(kAccent, is_accent), IsEmpty());
  EXPECT_THAT(disagreements(kSpace, is_space), IsEmpty());
  EXPECT_THAT(disagreements(kPunctuation, is_punctuation), IsEmpty());
  EXPECT_THAT(disagreements(kWord, is_word), IsEmpty());
  EXPECT_THAT(disagreements(kLetter, is_letter), IsEmpty());
  EXPECT_THAT(disagreements(kNumber, is_number), IsEmpty());
  EXPECT_THAT(disagreements(kExtender, extends_grapheme), IsEmpty());
}

}  // namespace
}  // namespace ortune::unicode::recorded
