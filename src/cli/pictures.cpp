#include "cli/pictures.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "cli/text.h"
#include "ortune/image_reader.h"

namespace ortune::cli {

Pictures::Pictures(const Invocation& call) : call_(call), failures_(call) {
  if (call.args.inputs.empty()) {
    throw Error(ErrorCode::invalid_argument, "there are no images", "this model takes images",
                "pass an image, or a folder of them");
  }
  content_ = expand_folders(call, is_image_file, "pictures");
}

Json Pictures::run(LoadedTask& loaded, const Call& prepared, const Handlers& handlers) {
  const std::string preprocessing = Json::parse(loaded.describe()).at("preprocessing");
  call_.console.log(LogLevel::debug, "preprocessing: " + preprocessing);

  std::vector<std::optional<Error>> errors(files().size());
  const auto prepare = [&](std::size_t index) -> std::unique_ptr<Row> {
    std::optional<Picture> picture;
    try {
      picture = {read_image(files()[index])};
      return prepared.prepare(*picture, index);
    } catch (const Error& error) {
      errors[index] =
          picture ? Error(error.code(), fmt::format("`{}`: {}", files()[index], error.message()),
                          error.cause(), error.hint())
                  : error;
      return nullptr;
    }
  };
  const Stopwatch watch;
  loaded.pipeline().run(files().size(), prepare, [&](std::size_t index, Row* row) {
    if (const std::optional<Error>& error = errors[index]) {
      handlers.fail(failures_.add(files()[index], *error));
    } else {
      handlers.take(index, row->finish());
    }
    call_.console.progress({.label = handlers.doing,
                            .done = index + 1,
                            .total = files().size(),
                            .finished = index + 1 == files().size()});
  });
  const std::size_t done = files().size() - failures_.count();
  const double seconds = watch.seconds();
  call_.console.log(LogLevel::info, fmt::format("{} {} of {} {}", handlers.done, format_count(done),
                                                format_count(files().size(), "image"),
                                                format_speed(done, seconds)));
  return {{"images", done},
          {"failed", failures_.count()},
          {"preprocessing", preprocessing},
          {"seconds", seconds},
          {"left_out", content_.left_out}};
}

}  // namespace ortune::cli
