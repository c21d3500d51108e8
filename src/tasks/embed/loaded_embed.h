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

  /// Its results keep `dimensions` numbers, or all for 0.
  [[nodiscard]] Call call_with(const TextCall& with, std::size_t dimensions = 0);
  [[nodiscard]] const Prompts& prompts() const { return prompts_; }
  /// As Embedder::check_tokens().
  void check_untrusted(std::span<const std::int32_t> ids, const TextCall& with) const;
  /// As Embedder::shorten().
  [[nodiscard]] Embedding shorten(std::span<const float> vector, std::size_t count) const;

 protected:
  [[nodiscard]] EncodedText accept_ids(const Item& item, const TextCall& with) const override;

 private:
  void check_ids(std::span<const std::int32_t> ids, const TextCall& with) const;

  const Prompts& prompts_;
};

}  // namespace ortune
