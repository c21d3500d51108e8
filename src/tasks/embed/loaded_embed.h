#pragma once

#include "tasks/embed/embed_spec.h"
#include "tasks/text/loaded_text.h"

namespace ortune {

class LoadedEmbed : public LoadedText {
 public:
  LoadedEmbed(const Context& context, const TextTask& task, const Prompts& prompts,
              const LoadOptions& options)
      : LoadedText(context, task, options), prompts_(prompts) {}

  [[nodiscard]] Call call(const OptionValues& options) override;
  [[nodiscard]] std::string describe() const override;

  /// Its results keep `dimensions` numbers, or all for 0. With `to_unit`, which is for
  /// TextCall::unscaled, those are then scaled to length 1.
  [[nodiscard]] Call call_with(const TextCall& with, std::size_t dimensions = 0,
                               bool to_unit = false);
  /// For texts of this kind, with its prompt.
  [[nodiscard]] Call call_for(TextKind kind);
  /// The results for `texts`, in their order.
  [[nodiscard]] std::vector<Result> results(std::span<const std::string> texts, TextKind kind,
                                            EmbedStats* stats);
  [[nodiscard]] const Prompts& prompts() const { return prompts_; }
  /// As Embedder::check_tokens().
  void check_untrusted(std::span<const std::int32_t> ids, const TextCall& with) const;
  /// As Embedder::shorten().
  [[nodiscard]] Embedding shorten(std::span<const float> vector, std::size_t count) const;

 protected:
  /// `dimensions` is at most width().
  [[nodiscard]] virtual Result result_of(TextRow& row, std::size_t dimensions) const;
  [[nodiscard]] EncodedText accept_ids(const Item& item, const TextCall& with) const override;

 private:
  void check_ids(std::span<const std::int32_t> ids, const TextCall& with) const;

  const Prompts& prompts_;
};

/// A task that turns texts into vectors of some kind, and is loaded as `Loaded`.
template <class Loaded>
class EmbeddingTask : public TextTask {
 public:
  EmbeddingTask(const TaskSpec& spec, const Model& model, const TaskRequest& request,
                EmbedSpec embed)
      : TextTask(spec, model, request, std::move(embed.text), "embedding"),
        prompts_(std::move(embed.prompts)) {}

  [[nodiscard]] std::vector<Chunk> chunk(std::string_view given,
                                         const ChunkOptions& options) const override {
    return text().chunk(given, options, text().call);
  }

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override {
    return std::make_shared<Loaded>(context, *this, prompts_, options);
  }

 private:
  Prompts prompts_;
};

/// The pooling that `options` ask for or, if that is not one vector a text, that the files declare.
std::optional<Pooling> special_pooling(const Model& model, const OptionValues& options);

/// Throws Error (`invalid_argument`) if `options` ask for another pooling than `own`.
void require_pooling(const EmbedOptions& options, Pooling own);

}  // namespace ortune
