#include "cli/images.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "cli/common_flags.h"
#include "cli/values.h"

namespace ortune::cli {
namespace {

constexpr const char* kImages = "Images (default: what the model declares)";

/// `count` numbers separated by commas, or one that stands for all of them.
template <std::size_t kCount>
std::array<double, kCount> parse_numbers(const std::string& flag, const std::string& text) {
  std::vector<std::string> words;
  split_commas(text, words);
  std::array<double, kCount> numbers{};
  bool valid = words.size() == 1 || words.size() == kCount;
  for (std::size_t i = 0; valid && i < kCount; ++i) {
    const std::string& word = words[i % words.size()];
    char* end = nullptr;
    numbers[i] = std::strtod(word.c_str(), &end);
    valid = !word.empty() && *end == '\0';
  }
  if (valid) return numbers;
  throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not valid", flag),
              fmt::format("its value is `{}`", text),
              kCount == 1 ? "give a number" : "give one number, or three as `0.485,0.456,0.406`");
}

}  // namespace

void add_image_flags(const Flags& command, Arguments& args) {
  const Flags images = command.under(kImages);
  ClassifyOptions& options = args.classify;
  images.count("--image-size", options.image_size, 1, "The side of the square that the model sees");
  images.value(
      "--crop", "X",
      [&options](const std::string& text) { options.crop = parse_numbers<1>("--crop", text)[0]; },
      "The share of the resized image's side that it takes");
  images.on_off("keep-aspect", options.keep_aspect, "Keep proportions when resizing");
  images.choice<Resample>("--resample", options.resample,
                          {Resample::nearest, Resample::bilinear, Resample::bicubic,
                           Resample::lanczos, Resample::box, Resample::hamming},
                          "The filter, as in Pillow");
  const auto channels = [&](const std::string& flag, auto& target, const char* help) {
    images.value(
        flag, "R,G,B",
        [flag, &target](const std::string& text) { target = parse_numbers<3>(flag, text); }, help);
  };
  channels("--mean", options.mean, "Subtracted from pixels scaled to 0..1");
  channels("--std", options.deviation, "What they are then divided by");
  images.on_off("bgr", options.bgr, "Give the model blue first");
}

void add_classify_flags(const Flags& command, Arguments& args) {
  command.positional("IMAGE", args.inputs, true, "A picture, or a folder of them");
  command.count("--top", args.top, 1, "How many classes to print for each (default: 5)");
  add_image_flags(command, args);
  command.under(kImages).value("--labels", "FILE", args.labels, "The classes' names, one a line");
  add_session_flags(command, args);
}

ClassifyOptions classify_options(const Invocation& call) {
  ClassifyOptions options = call.args.classify;
  if (call.args.labels.empty()) return options;
  ContextOptions quiet = call.context.options();
  quiet.log = [](LogLevel, std::string_view) {};  // Blank lines are dealt with below.
  TextReader reader(Context(std::move(quiet)), call.args.labels, {.format = TextFormat::text});
  while (auto label = reader.next()) options.labels.push_back(std::move(*label));
  for (std::string& label : options.labels) label.erase(label.find_last_not_of(" \t") + 1);
  while (!options.labels.empty() && options.labels.back().empty()) options.labels.pop_back();
  if (!options.labels.empty()) return options;
  throw Error(ErrorCode::invalid_input, "there are no labels",
              fmt::format("`{}` is empty", call.args.labels), "give one a line");
}

}  // namespace ortune::cli
