#include "tune/prepare_media.h"

#include <algorithm>
#include <set>

#include "base/copy.h"
#include "base/hash.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "tasks/classify/task.h"
#include "tasks/transcribe/task.h"
#include "tune/precision/held_out.h"

namespace ortune {
namespace {

constexpr std::size_t kMostMedia = 1024;
constexpr std::size_t kMostMediaBytes = std::size_t{512} << 20U;
constexpr std::size_t kTimedClips = 8;

/// How many pictures or clips of this size to read: those that are timed and, for lower precisions,
/// as many as fit in memory, but never too few to show the limits.
std::size_t items_to_read(std::string_view task, const TuneOptions& options, std::size_t timed,
                          std::size_t bytes) {
  const std::vector<Standard> standards = standards_asked(task, options, true);
  if (standards.empty()) return timed;
  // Some may turn out to be copies.
  const std::size_t needed = items_for(task, standards) * 9 / 8;
  return std::max({timed, needed, std::min(kMostMedia, kMostMediaBytes / bytes)});
}

/// Leaves out what `source` has given before.
MediaSource distinct(const MediaSource& source) {
  return [&source, seen = std::set<std::string>()]() mutable {
    auto next = source();
    while (next && !seen.insert(Hasher().add(text_of(next->bytes())).hex()).second) next = source();
    return next;
  };
}

[[noreturn]] void reject_empty() {
  throw Error(ErrorCode::invalid_input, "there are no inputs", "none of them could be read",
              "pass some, or leave out `--inputs` to have them generated");
}

/// Only the pixels that the graph takes are kept, in calls of a plain batch where it allows that.
std::vector<Tensors> preprocessed(const ImageSpec& spec, const MediaSource& source,
                                  std::size_t most) {
  std::vector<Tensors> calls;
  std::size_t count = 0;
  for (auto image = source(); image; image = ++count < most ? source() : std::nullopt) {
    if (spec.graph.rows > 0) {
      calls.push_back(feed_image(spec, *image));
      continue;
    }
    if (count % kPlainBatch == 0) calls.push_back({{spec.graph.input, spec.allocate(kPlainBatch)}});
    spec.write(*image, calls.back()[0].tensor, count % kPlainBatch);
  }
  if (calls.empty()) reject_empty();
  if (Tensor& last = calls.back()[0].tensor; spec.graph.rows == 0 && count % kPlainBatch > 0) {
    last = last.rows(0, count % kPlainBatch);
  }
  return calls;
}

Tensors call_of(std::span<const float> samples) {
  const Tensor audio(DataType::float32, {std::ssize(samples)});
  copy_block(samples, audio.mutable_data<float>().begin());
  return {{"audio", audio}};
}

/// A long recording becomes several clips, so that one file can be calibrated on and checked on.
std::vector<Tensors> windows_of(const SpeechSpec& spec, const MediaSource& source,
                                std::size_t most) {
  std::vector<Tensors> calls;
  for (auto clip = source(); clip; clip = calls.size() < most ? source() : std::nullopt) {
    for (auto rest = clip->data<float>(); !rest.empty() && calls.size() < most;) {
      const std::size_t length = std::min(rest.size(), spec.mel.samples());
      calls.push_back(call_of(rest.first(length)));
      rest = rest.subspan(length);
    }
  }
  if (calls.empty()) reject_empty();
  return calls;
}

}  // namespace

Prepared prepare_images(const Model& model, const ImageSpec& spec, const TuneOptions& options) {
  const GraphUse task = image_task(spec);
  Prepared prepared{
      .job = {model}, .task = task.key, .defaults = task.defaults, .sample = task.sample};
  if (options.images) {
    const std::size_t most =
        items_to_read(kClassifyTask, options, kPlainBatch, spec.allocate(1).bytes().size());
    const std::vector<Tensors> calls = preprocessed(spec, distinct(options.images), most);
    prepared.real.emplace(prepared.job).calls = calls;
    const std::size_t timed = spec.graph.rows > 0 ? std::min(calls.size(), kPlainBatch) : 1;
    prepared.job.calls.assign(calls.begin(), calls.begin() + static_cast<std::ptrdiff_t>(timed));
    return prepared;
  }
  prepared.job.calls = preprocessed(
      spec, [index = std::size_t{0}]() mutable { return generate_image(index++); }, kPlainBatch);
  prepared.notes.emplace_back(
      "No inputs were given, so generated pictures were used; `--inputs` lets lower precisions be "
      "tried.");
  return prepared;
}

Prepared prepare_clips(const SpeechSpec& spec, const TuneOptions& options) {
  const SpeechModules& modules = spec.modules;
  const TaskKey key = spec.key();
  Prepared prepared{
      .job = {modules.encoder},
      .task = key,
      .defaults = speech_defaults,
      .sample = [spec] { return speech_task(spec).sample(); },
      // The decoder comes first: it gains the most, and is the less easily hurt.
      .parts = {{"decoder", modules.decoder.info(), true,
                 modules.decoder_with_past ? std::vector<Variant>() : variants_of(modules.decoder)},
                {"encoder", modules.encoder.info(), false, variants_of(modules.encoder)}}};
  Job& job = prepared.job;
  job.speech = {spec.options.language, spec.options.translate, modules.decoder.module()};
  if (options.clips) {
    const std::size_t most =
        items_to_read(kTranscribeTask, options, kTimedClips, spec.mel.samples() * sizeof(float));
    job.calls = windows_of(spec, distinct(options.clips), most);
    prepared.real = job;
    job.calls.resize(std::min(job.calls.size(), kTimedClips));
  } else {
    for (const auto& clip : generate_clips(spec, kTimedClips)) job.calls.push_back(call_of(clip));
    job.speech.forced_tokens = kGeneratedTokens;
    prepared.notes.emplace_back(
        "No inputs were given, so generated sounds were used; `--inputs` lets lower precisions be "
        "tried.");
  }
  for (std::size_t i = 0; i < job.calls.size(); ++i) job.checked.push_back(i);
  return prepared;
}

}  // namespace ortune
