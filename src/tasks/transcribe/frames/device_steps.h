#pragma once

// A transducer's steps on a device. The frames, the states and the decoder's result stay there. A
// step uploads each utterance's token and frame number, and downloads its logits.

#include <span>

#include "tasks/transcribe/device_rows.h"
#include "tasks/transcribe/frames/transducer_spec.h"

namespace ortune {

/// Makes a decoder or a joiner pick its own frames from all, and choose between the states from
/// before and after the last token.
void keep_on_device(Document& graph, const TransducerSpec& spec);

/// One batch of utterances. Those that have ended keep their rows.
class DeviceSteps {
 public:
  struct Place {
    std::int64_t token = 0;  ///< The last that was said.
    bool is_new = false;     ///< It was said in the last step.
    std::int32_t frame = 0;  ///< Among all of `frames`.
  };

  /// The graphs have been through keep_on_device(). `joiner` is null if the decoder holds it.
  /// `frames` is `[frames, width, 1]`.
  DeviceSteps(const TransducerSpec& spec, const Engine& decoder, const Engine* joiner,
              const DeviceTensor& frames);

  [[nodiscard]] Tensor logits(std::span<const Place> places);

 private:
  [[nodiscard]] DeviceCall decoder_call(std::span<const Place> places) const;
  void keep_states(const DeviceCall& call);

  const TransducerSpec& spec_;
  const Engine& decoder_;
  const Engine* joiner_;
  DeviceTensor frames_;
  DeviceTensors states_;  ///< Named as the decoder's inputs. Empty before its first call.
  DeviceTensor predicted_;
};

}  // namespace ortune
