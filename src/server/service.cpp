#include "server/service.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "ortune/audio_reader.h"
#include "ortune/image_reader.h"
#include "ortune/reranker.h"
#include "server/documents.h"

namespace ortune::server {
namespace {

constexpr std::int64_t kAny = -1;

ValueInfo declare(const char* name, DataType type, const Shape& sizes, bool optional = false) {
  std::vector<Dimension> shape;
  for (const std::int64_t size : sizes) {
    shape.push_back(size == kAny ? Dimension() : Dimension{size});
  }
  return {.name = name, .type = type, .shape = shape, .optional = optional};
}

BatcherOptions on_streams(BatcherOptions options, const Configuration& configuration) {
  options.streams = configuration.settings.streams;
  return options;
}

/// Each row of `input_ids` ends at its first negative number.
std::vector<std::vector<std::int32_t>> ids_of(const Embedder& embedder, const Tensors& inputs) {
  std::vector<std::vector<std::int32_t>> rows;
  const Tensor& given = inputs.at(0).tensor;
  if (given.type() == DataType::string) {
    for (const std::string& text : given.strings()) rows.push_back(embedder.tokenize(text));
    return rows;
  }
  for (std::int64_t row = 0; row < given.shape()[0]; ++row) {
    const auto ids = given.rows(row, 1).data<std::int32_t>();
    rows.emplace_back(ids.begin(),
                      std::ranges::find_if(ids, [](std::int32_t id) { return id < 0; }));
  }
  return rows;
}

Service embed_service(const Context& context, const ModelEntry& entry,
                      const BatcherOptions& batching) {
  const Embedder embedder(context, entry.model, entry.options.embed, entry.options.session);
  // Enough texts to set up every stream.
  std::ignore = embedder.embed(std::vector<std::string>(64, "a few words to warm the model up"));
  const auto compute = [embedder](const Tensors& inputs) -> Tensors {
    const auto ids = ids_of(embedder, inputs);
    const Tensor tokens(DataType::int64, {std::ssize(ids)});
    std::ranges::transform(ids, tokens.mutable_data<std::int64_t>().begin(),
                           [](const auto& row) { return std::ssize(row); });
    return {{"embedding", embedder.embed_tokens(ids)}, {"tokens", tokens}};
  };
  return {{declare("text", DataType::string, {kAny}, true),
           declare("input_ids", DataType::int32, {kAny, kAny}, true)},
          {declare("embedding", DataType::float32,
                   {kAny, static_cast<std::int64_t>(embedder.dimensions())}),
           declare("tokens", DataType::int64, {kAny})},
          embedder.configuration(),
          Batcher(compute, on_streams(batching, embedder.configuration())),
          static_cast<std::size_t>(embedder.max_tokens()),
          [](const Request& request) {
            require(request.inputs.size() == 1, "give either `text` or `input_ids`");
            return nullptr;
          }};
}

Service rerank_service(const Context& context, const ModelEntry& entry,
                       const BatcherOptions& batching) {
  const EmbedOptions& text = entry.options.embed;
  const Reranker reranker(context, entry.model, {text.max_tokens, text.force_batching},
                          entry.options.session);
  std::ignore =
      reranker.score("a query", std::vector<std::string>(64, "a few words to warm it up"));
  const auto compute = [reranker](const Tensors& inputs) -> Tensors {
    const auto queries = inputs[0].tensor.strings();
    const Tensor scores(DataType::float32, {std::ssize(queries)});
    const Tensor logits(DataType::float32, scores.shape());
    for (std::size_t first = 0, end = 0; first < queries.size(); first = end) {
      while (end < queries.size() && queries[end] == queries[first]) ++end;
      for (const Ranked& each :
           reranker.score(queries[first], inputs[1].tensor.strings().subspan(first, end - first))) {
        scores.mutable_data<float>()[first + each.index] = each.score;
        logits.mutable_data<float>()[first + each.index] = each.logit;
      }
    }
    return {{"score", scores}, {"logit", logits}};
  };
  return {
      {declare("query", DataType::string, {kAny}), declare("text", DataType::string, {kAny})},
      {declare("score", DataType::float32, {kAny}), declare("logit", DataType::float32, {kAny})},
      reranker.configuration(),
      Batcher(compute, on_streams(batching, reranker.configuration())),
      0,
      [](const Request& request) {
        require(request.inputs[0].tensor.size() == request.inputs[1].tensor.size(),
                "give a `query` for each `text`");
        return nullptr;
      }};
}

Service classify_service(const Context& context, const ModelEntry& entry,
                         const BatcherOptions& batching) {
  const Classifier classifier(context, entry.model, entry.options.classify, entry.options.session);
  const std::int64_t top = std::ssize(classifier.classify(Tensor(DataType::uint8, {8, 8, 3})));
  const auto compute = [classifier, top](const Tensors& inputs) -> Tensors {
    const auto files = inputs[0].tensor.strings();
    const Tensor indices(DataType::int64, {std::ssize(files), top});
    const Tensor scores(DataType::float32, indices.shape());
    std::vector<std::string> labels;
    const auto decode = [&](std::size_t i) {
      return decode_image(std::as_bytes(std::span(files[i])));
    };
    classifier.stream(files.size(), decode, [&](std::size_t /*index*/, const Predictions& classes) {
      for (const Prediction& each : classes) {
        indices.mutable_data<std::int64_t>()[labels.size()] = static_cast<std::int64_t>(each.index);
        scores.mutable_data<float>()[labels.size()] = each.score;
        labels.push_back(each.label);
      }
    });
    return {{"index", indices},
            {"score", scores},
            {"label", Tensor::from_strings(labels, indices.shape())}};
  };
  return {{declare("image", DataType::string, {kAny})},
          {declare("index", DataType::int64, {kAny, top}),
           declare("score", DataType::float32, {kAny, top}),
           declare("label", DataType::string, {kAny, top})},
          classifier.configuration(),
          Batcher(compute, on_streams(batching, classifier.configuration()))};
}

/// Lets a clip that is being transcribed see that its client has gone.
class Listeners {
 public:
  std::int64_t add(const CancelToken& token) {
    const std::scoped_lock lock(mutex_);
    tokens_.emplace(++last_, token);
    return last_;
  }
  CancelToken find(std::int64_t ticket) {
    const std::scoped_lock lock(mutex_);
    return tokens_.at(ticket);
  }
  void remove(std::int64_t ticket) {
    const std::scoped_lock lock(mutex_);
    tokens_.erase(ticket);
  }

 private:
  std::mutex mutex_;
  std::int64_t last_ = 0;
  std::map<std::int64_t, CancelToken> tokens_;
};

Tensors transcribe_clip(const Context& context, const Transcriber& transcriber,
                        const Tensors& inputs, const CancelToken& gone) {
  constexpr std::size_t kMostSamples = std::size_t{3} * 3600 * kSampleRate;
  ClipOptions options;
  for (const auto& [name, tensor] : inputs) {
    if (name == "language") options.language = tensor.strings()[0];
    if (name == "timestamps") options.timestamps = tensor.bytes()[0] != std::byte{0};
  }
  const AudioReader reader(context, std::as_bytes(std::span(inputs[0].tensor.strings()[0])),
                           "the file");
  std::size_t read = 0;
  const AudioSource audio = [&](std::span<float> samples) {
    if (gone.cancelled()) throw Error(ErrorCode::cancelled, "the client has gone");
    const std::size_t count = reader(samples);
    read += count;
    if (read > kMostSamples) {
      throw Error(ErrorCode::invalid_input, "the audio is over 3 hours long");
    }
    return count;
  };
  const Transcript transcript = transcriber.stream(audio, {}, options);
  const auto count = std::ssize(transcript.segments);
  const Tensor times(DataType::float64, {1, count, 2});
  std::vector<std::string> segments;
  for (const Segment& segment : transcript.segments) {
    times.mutable_data<double>()[2 * segments.size()] = segment.start;
    times.mutable_data<double>()[(2 * segments.size()) + 1] = segment.end;
    segments.push_back(segment.text);
  }
  const Tensor seconds(DataType::float64, {1});
  seconds.mutable_data<double>()[0] = transcript.seconds;
  return {{"text", Tensor::from_strings({transcript.text}, {1})},
          {"language", Tensor::from_strings({transcript.language}, {1})},
          {"seconds", seconds},
          {"segments", Tensor::from_strings(segments, {1, count})},
          {"times", times}};
}

Service speech_service(const Context& context, const ModelEntry& entry, BatcherOptions batching) {
  const Transcriber transcriber(context, entry.model, entry.options.transcribe,
                                entry.options.session);
  std::vector<float> beeps(kSampleRate);  // Steady sound would never reach the model.
  for (std::size_t i = 0; i < beeps.size() / 2; ++i) beeps[i] = i % 40 < 20 ? 0.1F : -0.1F;
  std::ignore = transcriber.transcribe(beeps);

  const auto listeners = std::make_shared<Listeners>();
  const auto compute = [=](const Tensors& inputs) {
    return transcribe_clip(context, transcriber, inputs,
                           listeners->find(inputs.back().tensor.data<std::int64_t>()[0]));
  };
  // A clip runs to its end once begun, so spare streams keep a long one from blocking the rest.
  batching.max_batch = 1;
  batching.streams = transcriber.configuration().settings.streams + 2;
  const auto prepare = [listeners](Request& request) {
    const std::int64_t number = listeners->add(request.cancel.value_or(CancelToken()));
    const Tensor ticket(DataType::int64, {1});
    ticket.mutable_data<std::int64_t>()[0] = number;
    request.inputs.push_back({"ticket", ticket});
    return std::shared_ptr<const void>(nullptr,
                                       [=](const void* /*none*/) { listeners->remove(number); });
  };
  return {
      {declare("audio", DataType::string, {1}), declare("language", DataType::string, {1}, true),
       declare("timestamps", DataType::boolean, {1}, true)},
      {declare("text", DataType::string, {1}), declare("language", DataType::string, {1}),
       declare("seconds", DataType::float64, {1}), declare("segments", DataType::string, {1, kAny}),
       declare("times", DataType::float64, {1, kAny, 2})},
      transcriber.configuration(),
      Batcher(compute, batching),
      0,
      prepare};
}

Service tensor_service(const Context& context, const ModelEntry& entry,
                       const BatcherOptions& batching) {
  const Session session(context, entry.model, entry.options.session, Callers::many);
  session.warm_up();
  return {entry.model.info().inputs, entry.model.info().outputs, session.configuration(),
          Batcher(session, batching)};
}

}  // namespace

Service load_service(const Context& context, const ModelEntry& entry,
                     const BatcherOptions& batching) {
  const std::string& task = entry.options.task;
  if (task == "embed") return embed_service(context, entry, batching);
  if (task == "rerank") return rerank_service(context, entry, batching);
  if (task == "classify") return classify_service(context, entry, batching);
  if (task == "transcribe") return speech_service(context, entry, batching);
  return tensor_service(context, entry, batching);
}

}  // namespace ortune::server
