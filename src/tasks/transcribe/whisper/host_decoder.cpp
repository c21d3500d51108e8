#include "tasks/transcribe/whisper/host_decoder.h"

#include <list>
#include <mutex>

#include "base/copy.h"
#include "engine/rewritten.h"
#include "tasks/floats.h"
#include "tasks/transcribe/whisper/decoder_graph.h"
#include "tasks/transcribe/whisper/step_attention.h"

namespace ortune {
namespace {

/// The logits, as float32.
Tensor run_decoder(const Engine& engine, const DecoderGraph::Call& call) {
  engine.context().throw_if_cancelled();
  engine.run_into(call.inputs, call.outputs);
  return converted(call.outputs.front().tensor, DataType::float32);
}

std::shared_ptr<Engine> load_stepper(const SpeechSpec& spec, const RoleLoader& loader) {
  const Model& stepper = stepping_decoder(spec);
  const bool in_place = DecoderGraph(stepper, spec.shape).cache_type() == DataType::float32 &&
                        is_cpu_only(parse_providers(loader.providers)) &&
                        loader.settings.optimization >= Optimization::extended &&
                        loader.session.cache.value_or(true) && loader.session.ranges.empty();
  return loader.load(stepper, [&](const Model& graph) {
    if (!in_place) return graph;
    // Whether it can be done depends on the runtime.
    return derived(loader.context, loader.runtime, graph,
                   "append in place on " + loader.runtime.id(), [&](Document& document) {
                     append_in_place(document, spec.shape, decoder_sample(spec, stepper),
                                     evaluator_on(loader.context, loader.runtime));
                   });
  });
}

std::shared_ptr<Engine> load_first(const SpeechSpec& spec, RoleLoader loader) {
  loader.session = {.cache = loader.session.cache};
  return loader.load(spec.modules.decoder);
}

class HostDecoder final : public WhisperDecoder {
 public:
  HostDecoder(const SpeechSpec& spec, const RoleLoader& loader)
      : shape_(spec.shape),
        step_(load_stepper(spec, loader)),
        first_(spec.modules.decoder_with_past ? load_first(spec, loader) : step_),
        step_graph_(step_->model(), shape_),
        first_graph_(first_->model(), shape_) {
    loader.context.log(LogLevel::debug, step_graph_.appends()
                                            ? "the decoder appends to its cache in place"
                                            : "the decoder copies its cache of text");
  }

  [[nodiscard]] std::unique_ptr<DecoderRows> make_rows(std::size_t most) const override;

 private:
  class Rows;

  DecoderShape shape_;
  std::shared_ptr<Engine> step_;
  std::shared_ptr<Engine> first_;  ///< The same, for a merged decoder.
  DecoderGraph step_graph_;
  DecoderGraph first_graph_;
  mutable std::mutex mutex_;
  mutable std::list<DecoderCache> idle_caches_;
};

class HostDecoder::Rows final : public DecoderRows {
 public:
  Rows(const HostDecoder& decoder, std::size_t most) : decoder_(decoder) {
    const std::scoped_lock lock(decoder.mutex_);
    std::list<DecoderCache>& idle = decoder.idle_caches_;
    if (idle.empty()) idle.emplace_back(decoder.shape_, decoder.first_graph_.cache_type(), most);
    own_.splice(own_.end(), idle, idle.begin());
  }
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() override {
    const std::scoped_lock lock(decoder_.mutex_);
    decoder_.idle_caches_.splice(decoder_.idle_caches_.begin(), own_);
  }

  Tensor start(std::span<const Opening> openings, std::size_t at) override {
    DecoderCache& cache = own_.front();
    const auto vocabulary = static_cast<std::int64_t>(decoder_.shape_.vocabulary);
    if (started_.size() != openings.size()) {
      started_.assign(openings.size(), {});
      logits_ = Tensor(DataType::float32, {std::ssize(openings), 2, vocabulary});
    }
    rows_ = openings.size();
    cache.length = openings[0].prompt.size();
    for (std::size_t row = 0; row < rows_; ++row) {
      // After the languages are detected, most prompts are as they were.
      if (started_[row] == openings[row]) continue;
      const auto& [prompt, audio] = started_[row] = openings[row];
      const Tensor all = run_decoder(
          *decoder_.first_, decoder_.first_graph_.start(cache, row, prompt, audio->hidden));
      auto to = logits_.rows(row, 1).mutable_data<float>().begin();
      for (const std::size_t position : {at, cache.length - 1}) {
        to = copy_block(all.data<float>().subspan(position * vocabulary, vocabulary), to);
      }
      for (std::size_t entry = 0; appends() && entry < cache.entries(); ++entry) {
        copy_positions(cache.text(entry, row, 1, cache.length, cache.side), text_row(entry, row),
                       cache.length);
      }
    }
    return logits_;
  }

  std::vector<std::span<float>> step(std::span<const Token> tokens,
                                     bool /*summaries_do*/) override {
    DecoderCache& cache = own_.front();
    started_.clear();
    logits_ = run_decoder(*decoder_.step_, decoder_.step_graph_.step(cache, tokens));
    ++cache.length;
    if (!appends()) cache.side = !cache.side;
    std::vector<std::span<float>> rows(tokens.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
      rows[row] = logits_.rows(row, 1).mutable_data<float>();
    }
    return rows;
  }

  void drop(std::size_t row) override {
    const DecoderCache& cache = own_.front();
    started_.clear();
    if (row == --rows_) return;
    for (std::size_t entry = 0; entry < cache.entries(); ++entry) {
      copy_positions(cache.audio(entry, rows_, 1), cache.audio(entry, row, 1),
                     decoder_.shape_.audio_positions);
      copy_positions(text_row(entry, rows_), text_row(entry, row), cache.length);
    }
  }

 private:
  [[nodiscard]] bool appends() const { return decoder_.step_graph_.appends(); }

  /// Where the steps keep a row's text.
  [[nodiscard]] Tensor text_row(std::size_t entry, std::size_t row) const {
    const DecoderCache& cache = own_.front();
    return appends() ? cache.text(entry, row, 1, decoder_.shape_.text_positions, !cache.side)
                     : cache.text(entry, row, 1, cache.length, cache.side);
  }

  const HostDecoder& decoder_;
  std::list<DecoderCache> own_;  ///< One, borrowed from the decoder.
  std::size_t rows_ = 0;
  std::vector<Opening> started_;  ///< What the rows hold, until they move on.
  Tensor logits_;
};

std::unique_ptr<DecoderRows> HostDecoder::make_rows(std::size_t most) const {
  return std::make_unique<Rows>(*this, most);
}

}  // namespace

std::unique_ptr<WhisperDecoder> load_host_decoder(const SpeechSpec& spec,
                                                  const RoleLoader& loader) {
  return std::make_unique<HostDecoder>(spec, loader);
}

}  // namespace ortune
