#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace ortune {

/// An integer that is known up to some symbols: a number times a product of them. Sizes that are
/// equal here are equal in every run; those that differ here may be equal too.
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

/// Arithmetic on sizes, which makes up a symbol for each result that it cannot write down.
class Symbols {
 public:
  Size any_size() { return {1, {++count_}}; }
  Size any_integer() { return {1, {-++count_}}; }
  /// A dynamic dimension of a graph's input.
  Size declared(const std::string& name);

  Size sum(const Size& a, const Size& b);
  Size product(const Size& a, const Size& b);
  Size product(std::span<const Size> sizes);
  /// Rounded towards zero.
  Size quotient(const Size& a, const Size& b);
  /// The lesser of a size and a limit that is over 1.
  Size capped(const Size& size, std::int64_t limit);
  /// The dimension that two give when they are broadcast together.
  Size broadcast(const Size& a, const Size& b);

  /// Exports give one name to lengths that differ, such as an encoder's and a decoder's, so a
  /// shared name counts only once the graph has put one of the two in the other's place.
  void note_meeting(const Size& a, const Size& b);
  /// Starts again if that has shown more dimensions to be the same. declared() must then be called
  /// as it was before.
  bool restart();

 private:
  Size derived(char operation, const Size& a, const Size& b);

  [[nodiscard]] int leader(int symbol) const;

  int count_ = 0;
  std::map<int, std::string> names_;
  std::map<int, int> same_as_;
  bool learnt_ = false;
  std::map<std::tuple<char, Size, Size>, Size> derived_;
  std::map<Size, Size> uncapped_;
  std::map<Size, std::set<Size>> members_;  ///< Of the results of broadcasts.
  std::map<std::set<Size>, Size> unions_;
};

}  // namespace ortune
