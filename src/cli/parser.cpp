#include "cli/parser.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <utility>

#include "cli/values.h"
#include "ortune/error.h"
#include "ortune/version.h"

namespace ortune::cli {
namespace {

/// Names the first word that nothing took, and what may have been meant.
void reject_extras(const CLI::App& scope, const std::string& usage) {
  Words extras = scope.remaining();
  std::erase(extras, "--");
  if (extras.empty()) return;
  const std::string word =
      extras[0].starts_with('-') ? extras[0].substr(0, extras[0].find('=')) : extras[0];
  Words known;
  for (const CLI::Option* option : scope.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const CLI::App* command : scope.get_subcommands({})) known.push_back(command->get_name());

  std::string kind = scope.get_subcommands({}).empty() ? "unexpected argument" : "unknown command";
  if (word.starts_with('-')) kind = "unknown flag";
  const std::string meant = nearest_match(word, known);
  throw Error(ErrorCode::invalid_argument, fmt::format("{} `{}`", kind, word),
              fmt::format("`{}` does not take it", usage),
              meant.empty() ? fmt::format("`{} --help` lists what it takes", usage)
                            : fmt::format("did you mean `{}`?", meant));
}

/// CLI11 would take the word after `--flag=` as its value, and wants the words last to first.
Words for_parser(const Words& words) {
  Words split;
  for (const std::string& word : words) {
    const bool is_value =
        !split.empty() &&
        (split.back() == "--text" || split.back() == "--query" || split.back() == "--prompt");
    if (!is_value && word.starts_with("--") && word.find('=') == word.size() - 1) {
      split.insert(split.end(), {word.substr(0, word.size() - 1), ""});
    } else {
      split.push_back(word);
    }
  }
  return {split.rbegin(), split.rend()};
}

std::string help_of(const CLI::App& app) {
  constexpr std::string_view kNegation = "{false}";  // CLI11's mark on `--no-` flags.
  std::string help = app.help();
  for (auto at = help.find(kNegation); at != std::string::npos; at = help.find(kNegation)) {
    help.replace(at, kNegation.size(), kNegation.size(), ' ');
  }
  return help;
}

/// The program, then each command that was named.
std::vector<const CLI::App*> chain_of(const CLI::App& app) {
  std::vector<const CLI::App*> chain{&app};
  while (!chain.back()->get_subcommands().empty()) {
    chain.push_back(chain.back()->get_subcommands()[0]);
  }
  return chain;
}

/// Returns the command line as far as its last command, such as `ortune runtime list`.
std::string check_extras(const CLI::App& app) {
  std::string usage;
  for (const CLI::App* scope : chain_of(app)) {
    usage += (usage.empty() ? "" : " ") + scope->get_name();
    reject_extras(*scope, usage);
  }
  return usage;
}

}  // namespace

Flags Flags::command(const std::string& name, const std::string& help,
                     const std::function<void()>& chosen) const {
  app_->require_subcommand(0, 1);
  CLI::App* command = app_->add_subcommand(name, help);
  if (chosen) command->callback(chosen);
  return {command, "Options"};
}

void Flags::gather_read_files(Words& target) const {
  app_->final_callback([app = app_, &target] {
    for (const CLI::Option* option : chain_of(*app).back()->get_options()) {
      const std::string type = option->get_type_name();
      if (type.find("FILE") == std::string::npos && type.find("PATH") == std::string::npos) {
        continue;
      }
      if (option->check_lname("output") || option->check_lname("report")) continue;
      target.insert(target.end(), option->results().begin(), option->results().end());
    }
  });
}

Usage Flags::usage() const {
  Usage usage{.name = app_->get_name(), .help = app_->get_description()};
  for (const CLI::Option* option : std::as_const(*app_).get_options()) {
    if (option->get_positional()) {
      usage.positionals.push_back(option->get_name());
      continue;
    }
    Usage::Flag flag{.type = option->get_expected_min() == 0 ? "" : option->get_type_name(),
                     .help = option->get_description()};
    for (const std::string& name : option->get_snames()) flag.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) flag.names.push_back("--" + name);
    usage.flags.push_back(std::move(flag));
  }
  for (CLI::App* command : app_->get_subcommands({})) {
    usage.commands.push_back(Flags(command, group_).usage());
  }
  return usage;
}

bool Flags::has(const std::string& flag) const {
  return app_->get_option_no_throw(flag) != nullptr;
}

void Flags::positional(const std::string& name, std::string& target, bool required,
                       const std::string& help) const {
  app_->add_option(name, target, help)->required(required)->type_name("");
}

void Flags::positional(const std::string& name, Words& target, bool required,
                       const std::string& help) const {
  app_->add_option(name, target, help)->required(required)->type_name("");
}

void Flags::toggle(const std::string& flag, const std::function<void()>& given,
                   const std::string& help) const {
  app_->add_flag_callback(flag, given, help)->group(group_);
}

void Flags::toggle(const std::string& flag, bool& target, const std::string& help) const {
  toggle(flag, [&target] { target = true; }, help);
}

void Flags::on_off(const std::string& name, const std::function<void(bool)>& take,
                   const std::string& help) const {
  app_->add_flag_function(
          fmt::format("--{0},!--no-{0}", name), [take](std::int64_t on) { take(on > 0); }, help)
      ->group(group_);
}

void Flags::value(const std::string& flag, const std::string& type, const Take& take,
                  const std::string& help) const {
  app_->add_option_function<std::string>(flag, take, help)->type_name(type)->group(group_);
}

void Flags::value(const std::string& flag, const std::string& type, std::string& target,
                  const std::string& help) const {
  value(flag, type, [&target](const std::string& text) { target = text; }, help);
}

void Flags::count(const std::string& flag, int& target, const std::string& help) const {
  parsed(flag, "N", target, parse_count, help);
}

void Flags::list(const std::string& flag, const std::string& type, const TakeAll& take,
                 const std::string& help) const {
  app_->add_option_function<Words>(flag, take, help)
      ->allow_extra_args(false)
      ->type_name(type)
      ->group(group_);
}

void Flags::list(const std::string& flag, const std::string& type, Words& target,
                 const std::string& help) const {
  list(flag, type, [&target](const Words& values) { target = values; }, help);
}

void Flags::one_of(const std::string& flag, const Words& names,
                   const std::function<void(std::size_t)>& take, const std::string& help) const {
  const auto look_up = [flag, names, take](const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      reject_value(flag, name, fmt::format("use one of {}", fmt::join(names, ", ")));
    }
    take(static_cast<std::size_t>(found - names.begin()));
  };
  value(flag, join(names, "|"), look_up, help);
}

std::string parse(const Words& words, const std::string& description,
                  const std::function<void(const Flags&)>& declare) {
  CLI::App app(description, "ortune");
  app.allow_extras();
  app.set_version_flag("--version", fmt::format("ortune {}", version()));
  app.get_formatter()->column_width(34);
  declare({&app, "Options"});
  try {
    Words reversed = for_parser(words);
    app.parse(reversed);
  } catch (const CLI::CallForVersion& request) {
    return fmt::format("{}\n", request.what());
  } catch (const CLI::Success&) {
    return help_of(app);
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorCode::invalid_argument, "wrong usage", error.what(),
                fmt::format("see `{} --help`", check_extras(app)));
  }
  const std::string usage = check_extras(app);
  Words commands;
  for (const CLI::App* command : chain_of(app).back()->get_subcommands({})) {
    commands.push_back(command->get_name());
  }
  if (commands.empty()) return {};
  throw Error(ErrorCode::invalid_argument, "no command was given",
              fmt::format("`{}` needs one of {}", usage, fmt::join(commands, ", ")),
              fmt::format("see `{} --help`", usage));
}

}  // namespace ortune::cli
