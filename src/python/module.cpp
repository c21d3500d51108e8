// `ortune._core`: the library, with options and reports as JSON. The package gives it its shape.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <mutex>
#include <utility>
#include <variant>

#include "interop/options.h"
#include "ortune/audio_reader.h"
#include "ortune/image_reader.h"
#include "ortune/providers.h"
#include "ortune/version.h"
#include "python/arrays.h"

namespace ortune::python {
namespace {

using interop::Json;
using interop::Options;
using interop::serialised;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;
using Texts = std::vector<std::string>;

template <class Work>
auto unlocked(Work work) {
  const nb::gil_scoped_release release;
  return work();
}

/// Messages wait here for Python to fetch them, so that no thread of ours ever needs the GIL.
class Mailbox {
 public:
  void post(Json message) {
    constexpr std::size_t kMost = 10'000;
    const std::scoped_lock lock(mutex_);
    if (messages_.size() < kMost) messages_.push_back(std::move(message));
  }

  std::string take() {
    const std::scoped_lock lock(mutex_);
    return messages_.empty() ? "" : serialised(std::exchange(messages_, Json::array()));
  }

 private:
  std::mutex mutex_;
  Json messages_ = Json::array();
};

struct Ambient {
  std::shared_ptr<Mailbox> mailbox;
  Context context;
};

Ambient make_ambient(std::string_view given, bool debug, bool progress) {
  const auto mailbox = std::make_shared<Mailbox>();
  ContextOptions options = Options::parse(given).context();
  options.log = [mailbox, debug](LogLevel level, std::string_view text) {
    if (debug || level != LogLevel::debug) mailbox->post({{"level", level}, {"text", text}});
  };
  if (progress) {
    options.progress = [mailbox](const Progress& step) {
      mailbox->post({{"label", step.label},
                     {"unit", interop::unit_name(step.unit)},
                     {"done", step.done},
                     {"total", step.total},
                     {"finished", step.finished}});
    };
  }
  return {mailbox, Context(std::move(options))};
}

/// A picture or a recording, in a file or in memory.
using Media = std::variant<std::filesystem::path, Tensor>;

std::vector<Media> media_of(const nb::list& items, Borrowed& borrowed) {
  std::vector<Media> all;
  for (const nb::handle item : items) {
    if (std::filesystem::path path; nb::try_cast(item, path)) {
      all.emplace_back(std::move(path));
    } else {
      all.emplace_back(borrowed.tensor(item));
    }
  }
  return all;
}

Tensor picture_of(const Media& media) {
  const auto* path = std::get_if<std::filesystem::path>(&media);
  return path == nullptr ? std::get<Tensor>(media) : read_image(*path);
}

AudioSource sound_of(const Context& context, const Media& media) {
  if (const auto* path = std::get_if<std::filesystem::path>(&media)) {
    return AudioReader(context, *path);
  }
  return [rest = std::get<Tensor>(media).data<float>()](std::span<float> samples) mutable {
    const std::size_t count = std::min(rest.size(), samples.size());
    std::ranges::copy(rest.first(count), samples.begin());
    rest = rest.subspan(count);
    return count;
  };
}

/// As much of a recording as tuning has a use for.
Tensor clip_of(const Context& context, const Media& media) {
  constexpr std::size_t kLongest = std::size_t{600} * kSampleRate;
  const auto* path = std::get_if<std::filesystem::path>(&media);
  if (path == nullptr) return std::get<Tensor>(media);
  const std::vector<float> samples = AudioReader(context, *path).read_all(kLongest);
  Tensor clip(DataType::float32, {std::ssize(samples)});
  std::ranges::copy(samples, clip.mutable_data<float>().begin());
  return clip;
}

MediaSource source_of(std::vector<Media> all, std::function<Tensor(const Media&)> load) {
  if (all.empty()) return {};
  return [all = std::move(all), load = std::move(load), next = std::make_shared<std::size_t>(0)] {
    return *next < all.size() ? std::optional(load(all[(*next)++])) : std::nullopt;
  };
}

template <auto kWorkflow>
std::string measure(const Ambient& ambient, const Model& model, std::string_view options,
                    const Texts& texts, const nb::list& calls, const nb::list& images,
                    const nb::list& clips) {
  const Context& context = ambient.context;
  Borrowed borrowed;
  interop::Inputs inputs{.texts = texts,
                         .images = source_of(media_of(images, borrowed), picture_of),
                         .clips = source_of(media_of(clips, borrowed), [&](const Media& media) {
                           return clip_of(context, media);
                         })};
  for (const nb::handle call : calls) {
    inputs.calls.push_back(borrowed.tensors(nb::cast<nb::dict>(call)));
  }
  return unlocked([&] {
    return serialised((Options::parse(options).*kWorkflow)(context, model, std::move(inputs)));
  });
}

template <class Task, auto kLoad>
nb::class_<Task> bind_task(nb::module_& module, const char* name) {
  return nb::class_<Task>(module, name)
      .def_static(
          "load",
          [](const Ambient& ambient, const Model& model, std::string_view options) {
            return (Options::parse(options).*kLoad)(ambient.context, model);
          },
          Unlocked())
      .def(
          "describe", [](const GraphUse& task) { return serialised(interop::description(task)); },
          Unlocked());
}

nb::dict run(const Session& session, const nb::dict& inputs, const Texts& names) {
  Borrowed borrowed;
  const Tensors given = borrowed.tensors(inputs);
  nb::dict outputs;
  for (const auto& [name, tensor] : unlocked([&] { return session.run(given, names); })) {
    outputs[nb::str(name.data(), name.size())] = array_of(tensor);
  }
  return outputs;
}

void run_into(const Session& session, const nb::dict& inputs, const nb::dict& outputs) {
  Borrowed borrowed;
  const Tensors given = borrowed.tensors(inputs);
  const Tensors buffers = borrowed.tensors(outputs, true);
  unlocked([&] { session.run_into(given, buffers); });
}

std::string transcribe(const Transcriber& transcriber, const Ambient& ambient,
                       const nb::list& audio) {
  Borrowed borrowed;
  const std::vector<Media> clips = media_of(audio, borrowed);
  return unlocked([&] {
    Json results = Json::array();
    transcriber.transcribe_all(
        clips.size(), [&](std::size_t index) { return sound_of(ambient.context, clips[index]); },
        [&](const ClipResult& result) {
          if (result.error) throw Error(*result.error);
          results.push_back(interop::document(result.transcript));
        });
    return serialised(results);
  });
}

std::string classify(const Classifier& classifier, const nb::list& images, std::size_t top) {
  Borrowed borrowed;
  const std::vector<Media> pictures = media_of(images, borrowed);
  return unlocked([&] {
    Json results = Json::array();
    classifier.stream(
        pictures.size(),
        [&](std::size_t index) { return std::optional(picture_of(pictures[index])); },
        [&](std::size_t, const Predictions& classes) {
          results.push_back(interop::documents(classes));
        },
        top);
    return serialised(results);
  });
}

auto rank(const Reranker& reranker, std::string_view query, const Texts& documents) {
  std::vector<std::tuple<std::size_t, float, float>> rows;
  rows.reserve(documents.size());
  EmbedStats stats;
  for (const Ranked& each : reranker.rank(query, documents, &stats)) {
    rows.emplace_back(each.index, each.score, each.logit);
  }
  return std::tuple(std::move(rows), stats.tokens, std::move(stats.truncated_indices));
}

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = nb::module_::import_("ortune._errors")
                                  .attr("from_document")(serialised(interop::document(error)));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void bind_models(const nb::module_& module) {
  nb::class_<Ambient>(module, "Context")
      .def_static("make", make_ambient)
      .def("cancel", [](const Ambient& self) { self.context.options().cancel.cancel(); })
      .def("resume", [](const Ambient& self) { self.context.options().cancel.reset(); })
      .def("messages", [](const Ambient& self) { return self.mailbox->take(); });
  nb::class_<Model>(module, "Model")
      .def_static(
          "open",
          [](const Ambient& ambient, const std::filesystem::path& source,
             std::string_view options) {
            return Options::parse(options).model(ambient.context, source.string());
          },
          Unlocked())
      .def_static("from_bytes",
                  [](const nb::bytes& graph) {
                    const auto* first = static_cast<const std::byte*>(graph.data());
                    return Model::from_bytes({first, first + graph.size()});
                  })
      .def("inspect", [](const Model& model) { return serialised(interop::inspection(model)); });
}

void bind_tasks(nb::module_& module) {
  bind_task<Session, &Options::session>(module, "Session")
      .def("run", run)
      .def("run_into", run_into);
  bind_task<Embedder, &Options::embedder>(module, "Embedder")
      .def("embed", [](const Embedder& embedder, const Texts& texts, std::string_view kind) {
        EmbedStats stats;
        const Tensor vectors =
            unlocked([&] { return interop::for_kind(embedder, kind).embed(texts, &stats); });
        return nb::make_tuple(array_of(vectors), stats.tokens, stats.truncated_indices);
      });
  bind_task<Reranker, &Options::reranker>(module, "Reranker").def("rank", rank, Unlocked());
  bind_task<Transcriber, &Options::transcriber>(module, "Transcriber")
      .def("transcribe", transcribe);
  bind_task<Classifier, &Options::classifier>(module, "Classifier").def("classify", classify);
}

void bind_workflows(nb::module_& module) {
  module.def("tune", measure<&Options::tune>);
  module.def("bench", measure<&Options::bench>);
  module.def("explain", measure<&Options::explain>);
  module.def(
      "doctor",
      [](const Ambient& ambient, const std::optional<Model>& model, std::string_view options) {
        return serialised(Options::parse(options).doctor(ambient.context, model));
      },
      nb::arg("context"), nb::arg("model").none(), nb::arg("options"), Unlocked());
  module.def(
      "install_runtime",
      [](const Ambient& ambient, std::string_view spec, std::string_view options) {
        return serialised(Options::parse(options).install_runtime(ambient.context, spec));
      },
      Unlocked());
  module.def(
      "hardware", [](const Ambient& ambient) { return Hardware::probe(ambient.context).to_json(); },
      Unlocked());
  module.def("provider_names", [] {
    std::map<std::string, std::string> names;
    for (const ProviderInfo& each : provider_infos()) {
      if (!each.ort_name.empty()) names[each.ort_name] = each.name;
    }
    return names;
  });
  module.def("version", version);
}

}  // namespace
}  // namespace ortune::python

NB_MODULE(_core, module) {             // NOLINT
  nanobind::set_leak_warnings(false);  // Whatever a program keeps to its end would count as a leak.
  nanobind::register_exception_translator(ortune::python::raise_error);
  ortune::python::bind_models(module);
  ortune::python::bind_tasks(module);
  ortune::python::bind_workflows(module);
}
