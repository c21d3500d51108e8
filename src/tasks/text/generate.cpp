#include "tasks/text/generate.h"

#include <algorithm>
#include <random>

namespace ortune {

std::vector<std::string> generate_texts(const TextSpec& spec, std::size_t count) {
  std::vector<std::string> words = spec.tokenizer.vocabulary().plain_words();
  if (words.empty()) words = {"a"};
  std::mt19937 random;
  std::lognormal_distribution length(3.0, 0.6);  // A median of 20 words.
  std::vector<std::string> texts(count);
  for (std::string& text : texts) {
    for (int left = std::clamp(static_cast<int>(length(random)), 1, spec.max_tokens); left > 0;
         --left) {
      text += words[random() % words.size()] + ' ';
    }
  }
  return texts;
}

}  // namespace ortune
