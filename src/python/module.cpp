// `ortune._core`: the library, with options and reports as JSON. The package has the typed classes.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <mutex>
#include <utility>
#include <variant>

#include "base/utf8.h"
#include "interop/documents.h"
#include "interop/options.h"
#include "interop/task_handle.h"
#include "interop/workflows.h"
#include "ortune/audio_reader.h"
#include "ortune/image_reader.h"
#include "ortune/providers.h"
#include "ortune/version.h"
#include "python/arrays.h"
#include "schema/schema.h"

namespace ortune::python {
namespace {

using interop::TaskHandle;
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
  using Log = std::tuple<int, std::string>;
  /// The members of Python's `Progress`.
  using Report = std::tuple<std::string, const char*, std::uint64_t, std::uint64_t, bool,
                            std::string, std::string, std::string>;
  using Message = std::variant<Log, Report>;

  void post(Message message) {
    constexpr std::size_t kMost = 10'000;
    const std::scoped_lock lock(mutex_);
    if (messages_.size() < kMost) messages_.push_back(std::move(message));
  }

  std::vector<Message> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(messages_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<Message> messages_;
};

/// A path in a message may hold any bytes, but a Python string may not.
std::string valid_utf8(std::string_view text) { return encode_utf8(decode_utf8(text)); }

/// Python's `Context`. Its messages go to a mailbox.
struct MailedContext : Context {
  std::shared_ptr<Mailbox> mailbox;
};

MailedContext make_context(const OptionValues& given, bool debug, bool progress) {
  const auto mailbox = std::make_shared<Mailbox>();
  ContextOptions options = given.as(ContextOptions::from_environment());
  options.log = [mailbox, debug](LogLevel level, std::string_view text) {
    if (level == LogLevel::debug && !debug) return;
    mailbox->post(Mailbox::Log(static_cast<int>(level), valid_utf8(text)));
  };
  if (progress) {
    options.progress = [mailbox](const Progress& step) {
      mailbox->post(Mailbox::Report(valid_utf8(step.label), interop::unit_name(step.unit),
                                    step.done, step.total, step.finished, valid_utf8(step.phase),
                                    valid_utf8(step.current), valid_utf8(step.best)));
    };
  }
  return {Context(std::move(options)), mailbox};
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

/// A file is read while it is transcribed.
Item sound_of(const Context& context, const Media& media) {
  const auto* path = std::get_if<std::filesystem::path>(&media);
  if (path == nullptr) return Clip{std::get<Tensor>(media)};
  return AudioStream{[&context, path] { return AudioSource(AudioReader(context, *path)); }};
}

/// The first ten minutes of a file are enough for tuning.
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

/// `judge` is False, or a Python function that outlives the result.
Measure measure_of(nb::handle judge) {
  if (judge.is(Py_False)) return {};
  return [judge](const std::vector<Tensors>& reference, const std::vector<Tensors>& candidate) {
    const nb::gil_scoped_acquire locked;
    const auto arrays = [](const std::vector<Tensors>& answers) {
      nb::list all;
      for (const Tensors& answer : answers) {
        const nb::dict named;
        for (const auto& [name, tensor] : answer) named[name.c_str()] = array_of(tensor);
        all.append(named);
      }
      return all;
    };
    return nb::cast<std::string>(judge(arrays(reference), arrays(candidate)));
  };
}

template <auto kWorkflow, class... Judge>
std::string measure(const Context& context, const OptionValues& options, const Model& model,
                    const Texts& texts, const nb::list& calls, const nb::list& images,
                    const nb::list& clips, const Texts& true_labels, const Judge&... judge) {
  Borrowed borrowed;
  RealInputs inputs{.texts = texts,
                    .images = source_of(media_of(images, borrowed), picture_of),
                    .clips = source_of(media_of(clips, borrowed),
                                       [&](const Media& media) { return clip_of(context, media); }),
                    .true_labels = true_labels};
  for (const nb::handle call : calls) {
    inputs.calls.push_back(borrowed.tensors(nb::cast<nb::dict>(call)));
  }
  return unlocked(
      [&] { return kWorkflow(context, options, model, std::move(inputs), measure_of(judge)...); });
}

nb::dict named_arrays(const Tensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) {
    arrays[nb::str(name.data(), name.size())] = array_of(tensor);
  }
  return arrays;
}

/// Returns vectors as arrays by name or other results as JSON, the tokens, and what was truncated.
nb::tuple answer(const TaskHandle& task, const nb::list& items, const OptionValues& options) {
  const InputKind kind = task.spec().inputs.front();
  Borrowed borrowed;
  Texts texts = kind == InputKind::text ? nb::cast<Texts>(items) : Texts();
  const auto media = kind == InputKind::text ? std::vector<Media>() : media_of(items, borrowed);
  const auto item = [&](std::size_t index) -> Item {
    switch (kind) {
      case InputKind::text: return Text{std::move(texts[index])};
      case InputKind::picture: return Picture{picture_of(media[index])};
      case InputKind::audio: return sound_of(task.context(), media[index]);
      case InputKind::tensors: break;
    }
    throw nb::type_error("tensors go through run()");
  };
  const std::size_t count = texts.size() + media.size();
  const auto answers = unlocked([&] { return task.answer(count, item, options); });
  const nb::object results = is_vector(task.spec().result)
                                 ? named_arrays(unlocked([&] { return task.arrays(answers); }))
                                 : nb::cast(unlocked([&] { return answers.json(); }));
  return nb::make_tuple(results, answers.tokens, answers.truncated);
}

nb::dict run(const TaskHandle& task, const nb::dict& inputs, const Texts& names) {
  Borrowed borrowed;
  const Tensors given = borrowed.tensors(inputs);
  return named_arrays(unlocked([&] { return task.session().run(given, names); }));
}

void run_into(const TaskHandle& task, const nb::dict& inputs, const nb::dict& outputs) {
  Borrowed borrowed;
  const Tensors given = borrowed.tensors(inputs);
  const Tensors buffers = borrowed.tensors(outputs, true);
  unlocked([&] { task.session().run_into(given, buffers); });
}

std::string annotation_of(const OptionField& field) {
  std::string literal = fmt::format(R"(Literal["{}"])", fmt::join(field.choices, R"(", ")"));
  switch (field.kind) {
    case OptionKind::flag: return "bool";
    case OptionKind::integer:
    case OptionKind::bytes: return "int";
    case OptionKind::number:
    case OptionKind::share:
    case OptionKind::seconds: return "float";
    case OptionKind::text: return "str";
    case OptionKind::path: return "Path";
    case OptionKind::choice: return literal;
    case OptionKind::texts:
    case OptionKind::providers:
    case OptionKind::recipe: return "Sequence[str]";
    case OptionKind::sizes: return "Sequence[int]";
    case OptionKind::channels: return "Sequence[float]";
    case OptionKind::text_by_choice: return "Mapping[" + literal + ", str]";
    case OptionKind::number_by_name: return "Mapping[str, float]";
    case OptionKind::shape_by_name: return "Mapping[str, Sequence[int]]";
    case OptionKind::range_by_name: return "Mapping[str, int | Sequence[int]]";
    case OptionKind::nested:
    case OptionKind::unset: break;
  }
  return "Any";
}

/// The type annotation of each keyword of `call`, in the order of its tables.
nb::dict option_types(std::string_view call) {
  nb::dict types;
  for (const Schema* table : interop::tables_of(call)) {
    for (const OptionField& field : table->fields) {
      if (!field.is(mark::kInternal)) types[nb::cast(field.name)] = annotation_of(field);
    }
  }
  return types;
}

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = nb::module_::import_("ortune._errors")
                                  .attr("error_for")(to_string(error.code()), error.message(),
                                                     error.cause(), error.hint());
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

Model open_model(const Context& context, const std::filesystem::path& source,
                 const OptionValues& options) {
  return Model::open(context, source.string(), options.as<ModelOptions>());
}

Model model_from_bytes(const nb::bytes& graph) {
  const auto* first = static_cast<const std::byte*>(graph.data());
  return Model::from_bytes({first, first + graph.size()});
}

void bind_classes(const nb::module_& module) {
  nb::class_<OptionValues>(module, "Options")
      .def_static("parse", OptionValues::parse)
      .def_static("for_prompt", interop::prompt_options)
      .def_static("types", option_types);
  nb::class_<Context>(module, "BaseContext")
      .def("cancel", [](const Context& self) { self.options().cancel.cancel(); })
      .def("resume", [](const Context& self) { self.options().cancel.reset(); });
  nb::class_<MailedContext, Context>(module, "Context")
      .def_static("make", make_context)
      .def("messages", [](const MailedContext& self) { return self.mailbox->take(); });
  nb::class_<Model>(module, "Model")
      .def_static("open", open_model, Unlocked())
      .def_static("from_bytes", model_from_bytes)
      .def("inspect", interop::inspect);
  nb::class_<TaskHandle>(module, "Task")
      .def(nb::init<const Context&, const Model&, std::string_view, const OptionValues&>(),
           Unlocked())
      .def("describe", &TaskHandle::describe, Unlocked())
      .def("answer", answer)
      .def(
          "chunks",
          [](const TaskHandle& self, const std::string& text, std::size_t tokens,
             std::size_t overlap,
             const OptionValues& options) { return self.chunks(text, {tokens, overlap}, options); },
          Unlocked())
      .def("run", run)
      .def("run_into", run_into);
}

void bind_functions(nb::module_& module) {
  module.def("tune", measure<interop::tune, nb::object>);
  module.def("bench", measure<interop::bench>);
  module.def("explain", measure<interop::explain>);
  module.def("doctor", interop::doctor, nb::arg("context"), nb::arg("options"),
             nb::arg("model").none(), Unlocked());
  module.def("install_runtime", interop::install_runtime, Unlocked());
  module.def(
      "hardware", [](const Context& context) { return Hardware::probe(context).to_json(); },
      Unlocked());
  module.def("provider_names", [] {
    std::map<std::string, std::string> names;
    for (const ProviderInfo& each : provider_infos()) {
      if (!each.ort_name.empty()) names[each.ort_name] = each.name;
    }
    return names;
  });
  module.def("provider_options", [](std::string_view provider) {
    std::map<std::string, std::tuple<std::string, std::string, std::string>> rows;
    for (const ProviderOption& each : provider_info(provider).options) {
      rows[each.key] = {each.type, each.default_value, each.since};
    }
    return rows;
  });
  module.def("version", version);
}

}  // namespace
}  // namespace ortune::python

NB_MODULE(_core, module) {             // NOLINT
  nanobind::set_leak_warnings(false);  // Whatever a program keeps to its end would count as a leak.
  nanobind::register_exception_translator(ortune::python::raise_error);
  ortune::python::bind_classes(module);
  ortune::python::bind_functions(module);
}
