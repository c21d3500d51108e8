#include "ortune/detector.h"

#include "tasks/detect/options.h"
#include "tasks/list.h"
#include "tasks/pictures/loaded_pictures.h"

namespace ortune {

Detector::Detector(const Context& context, const Model& model, const DetectOptions& options,
                   const SessionOptions& session)
    : impl_(load_as<LoadedTask>(detect_task(), context, model, options, session)) {}

Detections Detector::detect(const Tensor& image) const { return detect({&image, 1})[0]; }

std::vector<Detections> Detector::detect(std::span<const Tensor> images) const {
  std::vector<Detections> all;
  for (Result& each : results_for(*impl_, images)) {
    all.push_back(std::get<Detections>(std::move(each)));
  }
  return all;
}

const std::vector<std::string>& Detector::labels() const noexcept { return impl_->labels(); }
const Configuration& Detector::configuration() const noexcept { return impl_->configuration(); }
std::string Detector::fingerprint() const { return impl_->call({}).fingerprint(); }

}  // namespace ortune
