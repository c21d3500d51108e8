#include "tasks/quality.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/utf8.h"
#include "tasks/distance.h"

namespace ortune {
namespace {

using Numbers = std::vector<double>;

double dot(const Numbers& a, const Numbers& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

Numbers unit(Numbers vector) {
  const double length = std::sqrt(dot(vector, vector));
  if (length == 0) return vector;
  for (double& value : vector) value /= length;
  return vector;
}

std::vector<Numbers> unit_vectors(const Results& results) {
  std::vector<Numbers> vectors(results.size());
  std::ranges::transform(results, vectors.begin(),
                         [](const Tensors& each) { return unit(each[0].tensor.to_doubles()); });
  return vectors;
}

/// Sorted by index.
std::vector<std::size_t> nearest(const std::vector<Numbers>& vectors, std::size_t query,
                                 std::size_t count) {
  Numbers similarity(vectors.size());
  std::ranges::transform(vectors, similarity.begin(),
                         [&](const Numbers& each) { return dot(each, vectors[query]); });
  similarity[query] = -2;
  std::vector<std::size_t> order(vectors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return similarity[i]; });
  order.resize(count);
  std::ranges::sort(order);
  return order;
}

std::vector<Loss> neighbours_lost(const Results& reference, const Results& actual) {
  constexpr std::size_t kMostQueries = 128;
  const std::size_t count = std::min<std::size_t>(10, reference.size() - 1);
  const std::vector<Numbers> before = unit_vectors(reference);
  const std::vector<Numbers> after = unit_vectors(actual);
  std::vector<Loss> losses(std::min(kMostQueries, reference.size()));
  for (std::size_t query = 0; query < losses.size(); ++query) {
    std::vector<std::size_t> lost;
    std::ranges::set_difference(nearest(before, query, count), nearest(after, query, count),
                                std::back_inserter(lost));
    losses[query] = {static_cast<double>(lost.size()), static_cast<double>(count)};
  }
  return losses;
}

/// The rank of each score, centred on 0 and doubled. Equal scores get their mean rank.
Numbers ranks_of(Numbers ranks) {
  Numbers sorted = ranks;
  std::ranges::sort(sorted);
  for (double& each : ranks) {
    const auto same = std::ranges::equal_range(sorted, each);
    each = static_cast<double>((same.begin() - sorted.begin()) - (sorted.end() - same.end()));
  }
  return ranks;
}

std::size_t edit_distance(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const std::string& word : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (word == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
bool is_unspaced(char32_t code) {
  return (code >= 0xE00 && code < 0x10A0) || (code >= 0x1780 && code < 0x1800) ||
         (code >= 0x3040 && code < 0xA000) || code >= 0x20000;
}

/// Without case or punctuation. Where a script has no spaces, each character is a word.
std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words;
  std::u32string word;
  const auto end_word = [&] {
    if (!word.empty()) words.push_back(encode_utf8(word));
    word.clear();
  };
  for (const char32_t code : decode_utf8(text)) {
    const auto point = static_cast<utf8proc_int32_t>(code);
    const char kind = utf8proc_category_string(point)[0];
    const bool in_word = kind == 'L' || kind == 'M' || kind == 'N';
    if (is_unspaced(code) || (!in_word && code != U'\'' && code != U'’')) end_word();
    if (in_word) word += static_cast<char32_t>(utf8proc_tolower(point));
    if (is_unspaced(code)) end_word();
  }
  end_word();
  return words;
}

}  // namespace

Measured averaged(Losses losses) {
  Quality quality;
  for (const auto& [key, all] : losses) {
    Loss sum{0, 0};
    for (const Loss& each : all) sum = {sum.amount + each.amount, sum.weight + each.weight};
    const double mean = sum.amount / std::max(1.0, sum.weight);
    quality[key] = key == kWordError ? mean : 1 - mean;
  }
  return {quality, std::move(losses)};
}

Measured cosine_quality(const Results& reference, const Results& actual) {
  std::vector<Loss> losses(reference.size());
  double worst = 1;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    const double cosine = distance(reference[i][0].tensor, actual[i][0].tensor).cosine;
    losses[i].amount = std::max(0.0, 1 - cosine);
    worst = std::min(worst, cosine);
  }
  Measured measured = averaged({{kMeanCosine, losses}});
  measured.quality[kCosine] = worst;
  return measured;
}

Measured embedding_quality(const Results& reference, const Results& actual) {
  Measured measured = cosine_quality(reference, actual);
  measured.add(averaged({{kTop10, neighbours_lost(reference, actual)}}));
  return measured;
}

std::vector<Loss> rank_losses(Numbers reference, Numbers actual) {
  const Numbers before = unit(ranks_of(std::move(reference)));
  const Numbers after = unit(ranks_of(std::move(actual)));
  // Scores that are all equal have no order, and so agree with no other.
  const bool unrelated = before != after && dot(before, before) * dot(after, after) == 0;
  const auto count = static_cast<double>(before.size());
  std::vector<Loss> losses(before.size());
  for (std::size_t i = 0; i < losses.size(); ++i) {
    losses[i].amount = unrelated ? 1 : count * std::pow(before[i] - after[i], 2) / 2;
  }
  return losses;
}

Measured ranking_quality(const Results& reference, const Results& actual) {
  const auto scores = [](const Results& results) {
    Numbers all(results.size());
    std::ranges::transform(results, all.begin(),
                           [](const Tensors& each) { return each[0].tensor.to_doubles().at(0); });
    return all;
  };
  return averaged({{kSpearman, rank_losses(scores(reference), scores(actual))}});
}

Measured transcript_quality(const Results& reference, const Results& actual) {
  std::vector<Loss> losses(reference.size());
  for (std::size_t i = 0; i < reference.size(); ++i) {
    const auto expected = words_in(reference[i][0].tensor.strings()[0]);
    const std::size_t errors = edit_distance(expected, words_in(actual[i][0].tensor.strings()[0]));
    losses[i] = {static_cast<double>(errors), static_cast<double>(expected.size())};
  }
  return averaged({{kWordError, losses}});
}

Measured tensor_quality(const Results& reference, const Results& actual) {
  Quality quality{{kCosine, 1}};
  for (std::size_t i = 0; i < reference.size(); ++i) {
    for (std::size_t k = 0; k < reference[i].size(); ++k) {
      const double cosine = distance(reference[i][k].tensor, actual[i][k].tensor).cosine;
      for (const std::string& key :
           {std::string(kCosine), std::string(kOutputCosine) + reference[i][k].name}) {
        double& worst = quality.try_emplace(key, 1).first->second;
        worst = std::min(worst, cosine);
      }
    }
  }
  return {quality};
}

}  // namespace ortune
