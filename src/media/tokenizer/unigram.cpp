#include <algorithm>
#include <functional>

#include "media/tokenizer/token_model.h"
#include "media/tokenizer/tokenizer_file.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

constexpr std::size_t kOpenings = std::size_t{1} << 18U;
constexpr std::size_t kBatch = 40;
constexpr double kUnknownPenalty = 10;

/// SentencePiece's model: the split whose pieces' scores have the highest sum.
class Unigram final : public TokenModel {
 public:
  explicit Unigram(TokenizerFile& file)
      : TokenModel(file.vocabulary), scores_(file.scores), reach_(file.reach) {
    const Json& config = file.config.at("model");
    if (scores_.empty()) reject_tokenizer("`vocab` is not a list of tokens and scores");
    if (vocabulary().longest() > kLongestPiece) {
      refuse_part("model", fmt::format("Unigram with a piece of over {} bytes", kLongestPiece));
    }
    if (const Json& id = member(config, "unk_id"); !id.is_null()) unknown_ = read_id(id);
    if (unknown_ >= std::ssize(scores_)) reject_tokenizer("`unk_id` is beyond the end of `vocab`");
    byte_fallback_ = optional_member<bool>(config, "byte_fallback").value_or(false);
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    if (!reach_.empty()) return;
    std::vector<std::uint16_t> reaches(kOpenings);
    for (std::int32_t id = 0; const auto piece = vocabulary().token(id); ++id) {
      std::uint16_t& reach = reaches[opening_of(*piece)];
      reach = std::max(reach, static_cast<std::uint16_t>(piece->size()));
    }
    file.reach = reach_ = Table(std::move(reaches));
  }

  void encode(std::string_view word, TokenIds& ids) const override {
    const std::vector<Step> steps = best_steps(word);
    const std::ptrdiff_t first = std::ssize(ids);
    for (std::size_t end = word.size(); end > 0;) {
      std::size_t start = end - steps[end].length;
      if (steps[end].id == unknown_) {
        while (start > 0 && steps[start].id == unknown_) start -= steps[start].length;
        const std::ptrdiff_t run = std::ssize(ids);
        append_unknown(word.substr(start, end - start), ids);
        std::reverse(ids.begin() + run, ids.end());
      } else {
        ids.push_back(steps[end].id);
      }
      end = start;
    }
    std::reverse(ids.begin() + first, ids.end());
  }

 private:
  /// The last piece of the best split that ends at some byte.
  struct Step {
    double score = 0;
    std::size_t length = 0;  ///< 0 until there is a split.
    std::int32_t id = 0;
  };
  /// A substring of a word that may be in the vocabulary.
  struct Candidate {
    std::size_t start;
    std::size_t length;
    bool single;           ///< A single character, which is unknown if not in the vocabulary.
    std::int32_t id = -1;  ///< Negative if it is not in the vocabulary.
  };
  using Candidates = std::vector<Candidate>;

  static std::size_t opening_of(std::string_view text) {
    const std::string_view opening = text.substr(0, next_character(text, next_character(text, 0)));
    return std::hash<std::string_view>()(opening) % kOpenings;
  }

  /// Lists the next candidates from `start` on, and returns where to continue. They are looked up
  /// in batches, so that the waits for memory overlap.
  std::size_t gather(std::string_view word, std::size_t start, Candidates& batch) const {
    batch.clear();
    for (; start < word.size() && batch.size() < kBatch; start = next_character(word, start)) {
      const std::string_view rest = word.substr(start);
      const std::size_t single = next_character(rest, 0);
      const auto reach = std::clamp<std::size_t>(reach_[opening_of(rest)], single, rest.size());
      for (std::size_t length = single; length <= reach; length = next_character(rest, length)) {
        vocabulary().prefetch(rest.substr(0, length));
        batch.push_back({.start = start, .length = length, .single = length == single});
      }
    }
    return start;
  }

  [[nodiscard]] std::vector<Step> best_steps(std::string_view word) const {
    std::vector<Step> steps(word.size() + 1);
    Candidates batch;
    batch.reserve(kBatch);
    for (std::size_t next = 0; next < word.size();) {
      next = gather(word, next, batch);
      for (Candidate& candidate : batch) {
        candidate.id =
            vocabulary().find(word.substr(candidate.start, candidate.length)).value_or(-1);
        if (candidate.id >= 0) __builtin_prefetch(&scores_[candidate.id]);
      }
      for (const auto& [start, length, single, id] : batch) {
        if (id < 0 && !single) continue;
        const double score = steps[start].score + (id < 0 ? unknown_score_ : scores_[id]);
        Step& step = steps[start + length];
        if (step.length == 0 || score > step.score) step = {score, length, id < 0 ? unknown_ : id};
      }
    }
    return steps;
  }

  void append_unknown(std::string_view run, TokenIds& ids) const {
    if (const auto id = vocabulary().find(run)) {
      ids.push_back(*id);
      return;
    }
    if (byte_fallback_ && vocabulary().spell_bytes(run, ids)) return;
    if (unknown_ < 0) reject_tokenizer(fmt::format("it has no `unk_id` to give `{:.40}`", run));
    ids.push_back(unknown_);
  }

  Table<double> scores_;
  /// The length of the longest piece for each hash of a two-character prefix. It prunes the search
  /// almost as well as a trie, and is much faster to build.
  Table<std::uint16_t> reach_;
  double unknown_score_ = 0;
  std::int32_t unknown_ = -1;  ///< Negative if there is none.
  bool byte_fallback_ = false;
};

}  // namespace

std::shared_ptr<const TokenModel> make_unigram(TokenizerFile& file) {
  return std::make_shared<Unigram>(file);
}

}  // namespace ortune
