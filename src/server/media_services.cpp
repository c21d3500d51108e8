#include <algorithm>
#include <map>
#include <mutex>

#include "ortune/audio_reader.h"
#include "ortune/image_reader.h"
#include "server/service.h"

namespace ortune::server {
namespace {

Tensors classify_files(const Classifier& classifier, std::span<const std::string> files,
                       std::int64_t top) {
  const Tensor indices(DataType::int64, {std::ssize(files), top});
  const Tensor scores(DataType::float32, indices.shape());
  std::vector<std::string> labels;
  const auto decode = [&](std::size_t i) {
    return decode_image(std::as_bytes(std::span(files[i])));
  };
  const auto add = [&](std::size_t /*index*/, const Predictions& classes) {
    for (const Prediction& each : classes) {
      indices.mutable_data<std::int64_t>()[labels.size()] = static_cast<std::int64_t>(each.index);
      scores.mutable_data<float>()[labels.size()] = each.score;
      labels.push_back(each.label);
    }
  };
  if (files.size() == 1) {
    // On this thread, and so not behind the batches in the classifier's own streams.
    add(0, classifier.classify(decode(0)));
  } else {
    classifier.stream(files.size(), decode, add);
  }
  return {{"index", indices},
          {"score", scores},
          {"label", Tensor::from_strings(labels, indices.shape())}};
}

/// A picture costs a call of the model, and one more for each so many bytes to decode.
Job prepare_pictures(Call call) {
  constexpr std::size_t kBytesOfACall = 256U << 10U;
  Job job{{std::move(call.inputs)}};
  for (const std::string& file : job.request.inputs[0].tensor.strings()) {
    job.request.costs.push_back(1 + (file.size() / kBytesOfACall));
  }
  return job;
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
  const Tensor loops(DataType::int64, {1});
  loops.mutable_data<std::int64_t>()[0] = static_cast<std::int64_t>(transcript.loops);
  return {{"text", Tensor::from_strings({transcript.text}, {1})},
          {"language", Tensor::from_strings({transcript.language}, {1})},
          {"seconds", seconds},
          {"segments", Tensor::from_strings(segments, {1, count})},
          {"times", times},
          {"loops", loops}};
}

Job prepare_clip(const std::shared_ptr<Listeners>& listeners, Call call) {
  const std::int64_t number = listeners->add(call.gone);
  const std::shared_ptr<const void> listed(
      nullptr, [=](const void* /*none*/) { listeners->remove(number); });
  const Tensor ticket(DataType::int64, {1});
  ticket.mutable_data<std::int64_t>()[0] = number;
  call.inputs.push_back({"ticket", ticket});
  return {.request = {std::move(call.inputs)}, .finish = [listed](const Tensors& /*outputs*/) {}};
}

}  // namespace

Service classify_service(const Context& context, const ModelEntry& entry, BatcherOptions batching) {
  const Classifier classifier(context, entry.model, entry.options.classify, entry.options.session);
  const auto sample = [classifier] {
    return classifier.classify(Tensor(DataType::uint8, {8, 8, 3}));
  };
  const std::int64_t top = std::ssize(sample());
  const auto compute = [classifier, top](const Tensors& inputs) {
    return classify_files(classifier, inputs[0].tensor.strings(), top);
  };
  batching.streams = classifier.configuration().settings.streams;
  return {.inputs = {declare("image", DataType::string, {kAnySize})},
          .outputs = {declare("index", DataType::int64, {kAnySize, top}),
                      declare("score", DataType::float32, {kAnySize, top}),
                      declare("label", DataType::string, {kAnySize, top})},
          .configuration = classifier.configuration(),
          .fingerprint = classifier.fingerprint(),
          .batcher = Batcher(compute, batching),
          .prepare = prepare_pictures,
          .check = sample};
}

Service speech_service(const Context& context, const ModelEntry& entry, BatcherOptions batching) {
  const Transcriber transcriber(context, entry.model, entry.options.transcribe,
                                entry.options.session);
  const auto check = [transcriber] {
    std::vector<float> beeps(kSampleRate);  // Steady sound would never reach the model.
    for (std::size_t i = 0; i < beeps.size() / 2; ++i) beeps[i] = i % 40 < 20 ? 0.1F : -0.1F;
    std::ignore = transcriber.transcribe(beeps);
  };
  check();

  const auto listeners = std::make_shared<Listeners>();
  const auto compute = [=](const Tensors& inputs) {
    return transcribe_clip(context, transcriber, inputs,
                           listeners->find(inputs.back().tensor.data<std::int64_t>()[0]));
  };
  // A clip runs to its end once begun, and its size is only a guess at its length. So there are
  // spare streams, besides the one for small files.
  batching.max_batch = 1;
  batching.streams = transcriber.configuration().settings.streams + 2;
  return {.inputs = {declare("audio", DataType::string, {1}),
                     declare("language", DataType::string, {1}, true),
                     declare("timestamps", DataType::boolean, {1}, true)},
          .outputs = {declare("text", DataType::string, {1}),
                      declare("language", DataType::string, {1}),
                      declare("seconds", DataType::float64, {1}),
                      declare("segments", DataType::string, {1, kAnySize}),
                      declare("times", DataType::float64, {1, kAnySize, 2}),
                      declare("loops", DataType::int64, {1})},
          .configuration = transcriber.configuration(),
          .fingerprint = transcriber.fingerprint(),
          .batcher = Batcher(compute, batching),
          .prepare = [listeners](Call call) { return prepare_clip(listeners, std::move(call)); },
          .check = check};
}

}  // namespace ortune::server
