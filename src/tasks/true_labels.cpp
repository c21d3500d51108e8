#include "tasks/true_labels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/strings.h"
#include "base/utf8.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// In lower case, and with spaces for underscores.
std::string folded_label(std::string_view label) {
  std::u32string codes = decode_utf8(label);
  for (char32_t& code : codes) {
    const auto lower = utf8proc_tolower(static_cast<utf8proc_int32_t>(code));
    code = code == U'_' ? U' ' : static_cast<char32_t>(lower);
  }
  return encode_utf8(codes);
}

/// The synonyms in `tench, Tinca tinca`. Lists of ImageNet's classes often put an id in front.
std::vector<std::string> synonyms_in(std::string name) {
  constexpr std::size_t kIdLength = 9;
  if (name.starts_with('n') && name.find_first_not_of("0123456789", 1) == kIdLength &&
      name[kIdLength] == ' ') {
    name[kIdLength] = ',';
  }
  std::vector<std::string> parts = split(name, ',');
  for (std::string& part : parts) part = std::string(trim(part));
  return parts;
}

class ClassFinder {
 public:
  explicit ClassFinder(const Classes& classes) : classes_(classes) {
    for (std::size_t i = 0; i < classes.ids.size(); ++i) names_.add(classes.ids[i], i);
    for (std::size_t i = 0; i < classes.labels.size(); ++i) {
      names_.add(classes.labels[i], i);
      for (const std::string& part : synonyms_in(classes.labels[i])) synonyms_.add(part, i);
    }
  }

  [[nodiscard]] std::size_t find(const std::string& label) const {
    for (const Spellings* spellings : {&names_, &synonyms_}) {
      const std::set<std::size_t> found = spellings->find(label);
      if (found.size() == 1) return *found.begin();
      if (found.empty()) continue;
      throw Error(ErrorCode::invalid_input, fmt::format("the label `{}` is ambiguous", label),
                  fmt::format("it fits the classes {}", fmt::join(found, ", ")),
                  "use the class's full name, or its index");
    }
    // Classes without names are printed as `LABEL_0` and so on.
    constexpr std::string_view kUnnamed = "LABEL_";
    const auto index = parse_integer<std::size_t>(
        std::string_view(label).substr(label.starts_with(kUnnamed) ? kUnnamed.size() : 0));
    if (index && *index < classes_.count) return *index;
    throw Error(ErrorCode::invalid_input, fmt::format("the label `{}` names no class", label),
                fmt::format("the model's classes are numbered 0 to {}, and {}", classes_.count - 1,
                            classes_.labels.empty() ? "have no names"
                                                    : "named " + quoted_list(classes_.labels)),
                "use a class's name or index for each folder or `label` field; `--labels FILE` "
                "gives the classes other names");
  }

 private:
  struct Spellings {
    void add(const std::string& name, std::size_t index) {
      exact[name].insert(index);
      folded[folded_label(name)].insert(index);
    }

    [[nodiscard]] std::set<std::size_t> find(const std::string& label) const {
      if (const auto found = exact.find(label); found != exact.end()) return found->second;
      const auto found = folded.find(folded_label(label));
      return found == folded.end() ? std::set<std::size_t>() : found->second;
    }

    std::map<std::string, std::set<std::size_t>> exact;
    std::map<std::string, std::set<std::size_t>> folded;
  };

  const Classes& classes_;
  Spellings names_;
  Spellings synonyms_;
};

void require_labels(std::span<const std::string> labels) {
  const auto is_blank = [](const std::string& label) { return trim(label).empty(); };
  const auto blank = std::ranges::count_if(labels, is_blank);
  if (blank == 0 && !labels.empty()) return;
  throw Error(
      ErrorCode::invalid_input, "`--max-accuracy-loss` needs a label for each input",
      blank == std::ssize(labels)
          ? "no labelled inputs were given"
          : fmt::format("it is missing for {} of {}, the first of which is input {}", blank,
                        labels.size(), std::ranges::find_if(labels, is_blank) - labels.begin() + 1),
      "pass `--inputs` with a folder for each class, or records whose `label` is one name "
      "or number; from a program, pass `true_labels`");
}

}  // namespace

void require_one_class_each(const Classes& classes) {
  const auto refuse = [](const char* cause, const char* hint) {
    throw Error(ErrorCode::invalid_argument, "`--max-accuracy-loss` does not suit this model",
                cause, hint);
  };
  if (classes.regression) {
    refuse("it is a regression, whose outputs are not classes", "leave the flag out");
  }
  if (classes.multi_label || classes.count == 1) {
    refuse("it scores each class by itself, so an input may have any number of labels",
           "use `--min-top1`, which compares the whole set of labels with the original model's");
  }
  if (classes.count == 0) {
    refuse("neither its graph nor its files say how many classes it has",
           "name them with `--labels FILE`");
  }
}

std::vector<std::size_t> classes_named(const Classes& classes,
                                       std::span<const std::string> labels) {
  require_labels(labels);
  const ClassFinder finder(classes);
  std::vector<std::size_t> found(labels.size());
  std::ranges::transform(labels, found.begin(), [&](const std::string& label) {
    return finder.find(std::string(trim(label)));
  });
  return found;
}

Measured measure_accuracy(const Classes& classes, std::span<const Item> items,
                          const Results& reference, const Results& actual) {
  const auto is_right = [&](const Tensors& answer, const Item& item) {
    const std::vector<double> outputs = classes.outputs_in(answer);
    const auto best = static_cast<std::size_t>(std::ranges::max_element(outputs) - outputs.begin());
    return true_class_of(item) == best ? 1.0 : 0.0;
  };
  double before = 0;
  double after = 0;
  std::vector<Loss> losses;
  losses.reserve(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    const double was = is_right(reference.at(i), items[i]);
    const double is = is_right(actual.at(i), items[i]);
    before += was;
    after += is;
    losses.push_back({was - is});
  }
  const auto count = static_cast<double>(items.size());
  Measured measured;
  measured.quality = {{kReferenceAccuracy, before / count},
                      {kAccuracy, after / count},
                      {kAccuracyLoss, (before - after) / count}};
  measured.losses[kAccuracyLoss] = std::move(losses);
  return measured;
}

}  // namespace ortune
