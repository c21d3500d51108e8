#include "cli/manual.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "ortune/version.h"

namespace ortune::cli {
namespace {

/// `visit` gets the words that lead to each command, the program's name first.
void walk(const Usage& usage, const std::string& path,
          const std::function<void(const Usage&, const std::string&)>& visit) {
  visit(usage, path);
  for (const Usage& command : usage.commands) walk(command, path + " " + command.name, visit);
}

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    if (c == '\\') {
      escaped += "\\e";
    } else {
      escaped += c == '-' ? "\\-" : std::string(1, c);
    }
  }
  return escaped;
}

/// The values that a flag takes, if its type lists them all.
std::string choices_of(const Usage::Flag& flag) {
  if (flag.type.find('|') == std::string::npos ||
      flag.type.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_|") != std::string::npos) {
    return {};
  }
  std::string words = flag.type;
  std::ranges::replace(words, '|', ' ');
  return words;
}

/// Branches of a `case` that all three shells' scripts are made from, as pattern and words.
std::vector<std::pair<std::string, std::string>> branches_of(const Usage& program) {
  std::vector<std::pair<std::string, std::string>> branches;
  walk(program, program.name, [&](const Usage& usage, const std::string& path) {
    Words commands;
    Words flags;
    for (const Usage& command : usage.commands) commands.push_back(command.name);
    for (const Usage::Flag& flag : usage.flags) {
      flags.insert(flags.end(), flag.names.begin(), flag.names.end());
      if (const std::string choices = choices_of(flag); !choices.empty()) {
        branches.emplace_back(fmt::format("{}:{}", path, flag.names.back()), choices);
      }
    }
    if (!commands.empty()) branches.emplace_back(path, join(commands, " "));
    branches.emplace_back(path + ":-", join(flags, " "));
  });
  return branches;
}

std::string table_in_sh(const Usage& program) {
  std::string text = "_ortune_words() {\n  case $1 in\n";
  for (const auto& [pattern, words] : branches_of(program)) {
    text += fmt::format("    '{}') printf '%s\\n' {} ;;\n", pattern, words);
  }
  // Takes the word being typed, then those before it.
  return text + R"(  esac
}

_ortune_offers() {
  local current=$1 command=ortune previous word
  shift
  for word in "$@"; do
    previous=$word
    [[ -z $(_ortune_words "$command $word:-") ]] || command="$command $word"
  done
  if [[ $current == -* ]]; then
    _ortune_words "$command:-"
  else
    _ortune_words "$command:${previous:-}"
    _ortune_words "$command"
  fi
}
)";
}

std::string for_fish(const Usage& program) {
  std::string text = "function __ortune_words\n  switch $argv[1]\n";
  for (const auto& [pattern, words] : branches_of(program)) {
    text += fmt::format("    case '{}'\n      printf '%s\\n' {}\n", pattern, words);
  }
  return text + R"(  end
end

function __ortune_offers
  set -l words (commandline -opc)
  set -l command ortune
  for word in $words[2..-1]
    count (__ortune_words "$command $word:-") >/dev/null; and set command "$command $word"
  end
  if string match -q -- '-*' (commandline -ct)
    __ortune_words "$command:-"
  else
    __ortune_words "$command:$words[-1]"
    __ortune_words "$command"
  end
end

complete -c ortune -a '(__ortune_offers)'
)";
}

}  // namespace

std::string man_page(const Usage& program) {
  std::string text = fmt::format(
      ".TH ORTUNE 1 \"\" \"ortune {}\"\n.SH NAME\nortune \\- {}\n.SH SYNOPSIS\n.B ortune\n"
      ".I COMMAND\n[\\fIARGUMENTS\\fR]\n.SH COMMANDS\n",
      version(), roff(program.help));
  walk(program, program.name, [&](const Usage& usage, const std::string& path) {
    if (!usage.commands.empty()) return;
    text += fmt::format(".SS {} {}\n{}\n", roff(path), fmt::join(usage.positionals, " "),
                        roff(usage.help));
    for (const Usage::Flag& flag : usage.flags) {
      text += fmt::format(".TP\n\\fB{}\\fR {}\n{}\n", roff(join(flag.names)), roff(flag.type),
                          roff(flag.help));
    }
  });
  return text +
         ".SH EXIT STATUS\n0 done; 1 failed; 2 wrong usage; 3 a check did not hold.\n"
         ".SH SEE ALSO\nThe manual is in share/doc/ortune.\n";
}

std::string completions(const Usage& program, const std::string& shell) {
  if (shell == "fish") return for_fish(program);
  if (shell == "zsh") {
    return "#compdef ortune\n\n" + table_in_sh(program) + R"sh(
local -a offers
offers=(${(f)"$(_ortune_offers "$PREFIX" "${(@)words[2,CURRENT-1]}")"})
if (($#offers)); then compadd -a offers; else _files; fi
)sh";
  }
  return table_in_sh(program) + R"sh(
_ortune() {
  local current=${COMP_WORDS[COMP_CWORD]} offer
  COMPREPLY=()
  while read -r offer; do
    [[ $offer != "$current"* ]] || COMPREPLY+=("$offer")
  done < <(_ortune_offers "$current" "${COMP_WORDS[@]:1:COMP_CWORD-1}")
}

complete -o default -F _ortune ortune
)sh";
}

}  // namespace ortune::cli
