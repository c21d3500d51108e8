#pragma once

// The only part of the command line that knows CLI11.

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/text.h"

namespace CLI {
class App;
}

namespace ortune::cli {

/// A command as its help describes it.
struct Usage {
  struct Flag {
    Words names;
    std::string type;  ///< Empty if it takes no value.
    std::string help;
  };

  std::string name;
  std::string help;
  Words positionals;
  std::vector<Flag> flags;
  std::vector<Usage> commands;
};

/// Declares the flags of one command, under one heading of its help.
class Flags {
 public:
  using Take = std::function<void(const std::string&)>;
  using TakeAll = std::function<void(const Words&)>;

  Flags(CLI::App* app, std::string group) : app_(app), group_(std::move(group)) {}

  [[nodiscard]] Flags command(const std::string& name, const std::string& help,
                              const std::function<void()>& chosen = {}) const;
  [[nodiscard]] Flags under(std::string heading) const { return {app_, std::move(heading)}; }

  /// For the program itself. Once parsed, `target` has the value of each flag whose type says FILE
  /// or PATH, except for `--output` and `--report`.
  void gather_read_files(Words& target) const;

  /// What has been declared so far.
  [[nodiscard]] Usage usage() const;
  [[nodiscard]] bool has(const std::string& flag) const;

  void positional(const std::string& name, std::string& target, bool required,
                  const std::string& help) const;
  void positional(const std::string& name, Words& target, bool required,
                  const std::string& help) const;

  void toggle(const std::string& flag, const std::function<void()>& given,
              const std::string& help) const;
  void toggle(const std::string& flag, bool& target, const std::string& help) const;
  /// `--NAME` and `--no-NAME`.
  void on_off(const std::string& name, const std::function<void(bool)>& take,
              const std::string& help) const;

  /// `type` stands for the value in the help.
  void value(const std::string& flag, const std::string& type, const Take& take,
             const std::string& help) const;
  void value(const std::string& flag, const std::string& type, std::string& target,
             const std::string& help) const;
  /// `parse` takes the flag and its value, as those in values.h do.
  template <class Target, class Parse>
  void parsed(const std::string& flag, const std::string& type, Target& target, Parse parse,
              const std::string& help) const {
    value(
        flag, type, [flag, &target, parse](const std::string& text) { target = parse(flag, text); },
        help);
  }
  /// A whole number from 1 up.
  void count(const std::string& flag, int& target, const std::string& help) const;

  /// A flag that may be given several times, with one value each time.
  void list(const std::string& flag, const std::string& type, const TakeAll& take,
            const std::string& help) const;
  void list(const std::string& flag, const std::string& type, Words& target,
            const std::string& help) const;

  void one_of(const std::string& flag, const Words& names,
              const std::function<void(std::size_t)>& take, const std::string& help) const;

  /// `names` are in the order of the enumerators.
  template <class Enum>
  void choice(const std::string& flag, const Words& names, Enum& target,
              const std::string& help) const {
    one_of(flag, names, [&target](std::size_t index) { target = static_cast<Enum>(index); }, help);
  }
  template <class Enum>
  void choice(const std::string& flag, const Words& names, std::optional<Enum>& target,
              const std::string& help) const {
    one_of(flag, names, [&target](std::size_t index) { target = static_cast<Enum>(index); }, help);
  }

 private:
  CLI::App* app_;
  std::string group_;
};

/// Returns the help or the version if that is all that was asked for, and otherwise nothing.
/// Throws Error (`invalid_argument`) for wrong usage.
std::string parse(const Words& words, const std::string& description,
                  const std::function<void(const Flags&)>& declare);

}  // namespace ortune::cli
