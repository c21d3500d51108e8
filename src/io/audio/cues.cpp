#include "io/audio/cues.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "base/utf8.h"

namespace ortune {
namespace {

// The usual limits of broadcast subtitles.
constexpr std::size_t kLineLength = 42;
constexpr double kLongestCue = 7;
constexpr double kLongestGap = 1;

std::string joined(std::span<const Word> words) {
  std::string text;
  for (const Word& word : words) text += word.text;
  return std::string(trim(text));
}

double length_of(std::span<const Word> words) {
  return static_cast<double>(decode_utf8(joined(words)).size());
}

/// Near the middle, and best of all after punctuation or at a pause. `weight` is what those count.
std::size_t best_break(std::span<const Word> words, double weight) {
  const double length = length_of(words);
  std::pair<double, std::size_t> best{-INFINITY, 1};
  for (std::size_t at = 1; at < words.size(); ++at) {
    const char last = words[at - 1].text.back();
    double merit = std::min(words[at].start - words[at - 1].end, 2 * kLongestGap);
    if (contains(".?!", {&last, 1})) merit += 0.4;
    if (contains(",;:", {&last, 1})) merit += 0.2;
    best = std::max(best,
                    {(weight * merit) - std::abs((length_of(words.first(at)) / length) - 0.5), at});
  }
  return best.second;
}

/// Nothing if they need more than one cue.
std::optional<std::string> as_one_cue(std::span<const Word> words) {
  const auto is_gap = [](const Word& a, const Word& b) { return b.start - a.end > kLongestGap; };
  if (words.size() == 1) return joined(words);
  if (words.back().end - words.front().start > kLongestCue ||
      std::ranges::adjacent_find(words, is_gap) != words.end()) {
    return std::nullopt;
  }
  if (length_of(words) <= kLineLength) return joined(words);
  const std::size_t at = best_break(words, 0);
  if (std::max(length_of(words.first(at)), length_of(words.subspan(at))) > kLineLength) {
    return std::nullopt;
  }
  return joined(words.first(at)) + '\n' + joined(words.subspan(at));
}

void add_cues(std::span<const Word> words, std::vector<Segment>& cues) {
  if (const auto text = as_one_cue(words)) {
    cues.push_back({words.front().start, words.back().end, *text});
    return;
  }
  const std::size_t at = best_break(words, 1);
  add_cues(words.first(at), cues);
  add_cues(words.subspan(at), cues);
}

}  // namespace

std::vector<Segment> cues_of(const Segment& segment) {
  std::vector<Word> words = segment.words;
  std::erase_if(words, [](const Word& word) { return trim(word.text).empty(); });
  if (words.empty()) words.push_back({.text = segment.text});
  for (Word& word : words) {
    std::ranges::replace_if(word.text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  }
  std::vector<Segment> cues;
  add_cues(words, cues);
  if (cues.size() == 1) cues[0] = {segment.start, segment.end, cues[0].text};
  return cues;
}

}  // namespace ortune
