#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <vector>

namespace ortune {

/// A symbolic integer: a number times a product of symbols. Two sizes that compare equal are equal
/// in every run. Two that compare unequal may still be equal at run time.
struct Size {
  [[nodiscard]] bool is_known() const { return symbols.empty(); }
  [[nodiscard]] bool is(std::int64_t number) const { return is_known() && factor == number; }
  [[nodiscard]] bool is_never_negative() const {
    return factor >= 0 && (symbols.empty() || symbols[0] > 0);
  }

  friend auto operator<=>(const Size&, const Size&) = default;

  std::int64_t factor = 1;
  std::vector<int> symbols;  ///< Sorted. Those below zero may stand for negative numbers.
};

using Sizes = std::vector<Size>;

template <class Numbers>
Sizes sizes_of(const Numbers& numbers) {
  Sizes sizes;
  for (const std::int64_t each : numbers) sizes.push_back({each});
  return sizes;
}

/// Arithmetic on sizes, which creates a new symbol for each result that is not such a product.
class Symbols {
 public:
  /// With `nothing_empty`, no symbol stands for 0.
  explicit Symbols(bool nothing_empty) : nothing_empty_(nothing_empty) {}
  /// For a subgraph: its symbols differ from all of these.
  [[nodiscard]] Symbols nested() const;

  Size any_size() { return {1, {++count_}}; }
  Sizes any_shape(std::size_t rank);
  Size any_integer() { return {1, {-++count_}}; }

  Size sum(const Size& a, const Size& b);
  Size product(const Size& a, const Size& b);
  Size product(std::span<const Size> sizes);
  /// Rounded towards zero.
  Size quotient(const Size& a, const Size& b);
  /// The same where `given` is known to divide `total`, as for the -1 of a Reshape.
  Size rest(const Size& total, const Size& given);
  /// The lesser of a size and a limit that is over 1.
  Size capped(const Size& size, std::int64_t limit);
  /// `size`, or `otherwise` if that is 0, as Reshape reads its target.
  Size unless_zero(const Size& size, const Size& otherwise);
  /// The dimension that two give when they are broadcast together.
  Size broadcast(const Size& a, const Size& b);
  Sizes broadcast_shapes(Sizes a, Sizes b);

  [[nodiscard]] bool is_positive(const Size& size) const;

  /// Records that an operator fails unless the two are equal. An empty tensor passes most such
  /// checks whatever its other sizes are, so this does nothing without `nothing_empty`.
  void note_equal(const Size& a, const Size& b);
  /// `size` with all recorded equalities substituted.
  [[nodiscard]] Size settled(const Size& size);

 private:
  Size derived(char operation, const Size& a, const Size& b);
  std::set<Size> members_of(const Size& size);
  bool drop_rest(Size& side, Size& other);
  bool solve(Size a, Size b);
  bool pair_off(const Size& larger, const Size& smaller);

  bool nothing_empty_;
  int count_ = 0;
  std::map<std::tuple<char, Size, Size>, Size> derived_;
  std::map<Size, Size> uncapped_;
  std::map<Size, std::set<Size>> members_;  ///< Of the results of broadcasts.
  std::map<std::set<Size>, Size> unions_;
  std::map<int, std::pair<Size, Size>> rests_;  ///< The total, and what divides it.
  std::map<int, Size> learnt_;                  ///< Always in terms of older symbols.
};

}  // namespace ortune
