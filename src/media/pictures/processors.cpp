#include "media/pictures/processors.h"

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace ortune {

const ImageProcessor* ImageProcessor::find(const std::string& class_name,
                                           const std::string& model_type) {
  using enum Kind;
  using enum Fit;
  using enum Resample;
  constexpr Channels kHalf{0.5, 0.5, 0.5};
  constexpr Channels kMean = kImageNetMean;
  constexpr Channels kStd = kImageNetDeviation;
  constexpr Channels kClipMean{0.48145466, 0.4578275, 0.40821073};
  constexpr Channels kClipStd{0.26862954, 0.26130258, 0.27577711};
  static constexpr ImageProcessor kUnnamed{"", "", unnamed, stretch, bilinear, 0, 0, {}, {}};
  static constexpr auto kKnown = std::to_array<ImageProcessor>({
      {"beit", " data2vec-vision ", cropping, stretch, bicubic, 256, 224, kHalf, kHalf},
      {"bit", " dinov2 focalnet hiera ", cropping, cover, bicubic, 224, 224, kClipMean, kClipStd},
      {"clip", " metaclip_2 ", cropping, cover, bicubic, 224, 224, kClipMean, kClipStd},
      {"convnext", " convnextv2 cvt regnet resnet van ", convnext, cover, bilinear, 384, 0, kHalf,
       kHalf},
      {"conditionaldetr", " conditional_detr dab-detr ", detr, shorter_side, bilinear, 800, 0,
       kMean, kStd},
      {"deformabledetr", " deformable_detr ", detr, shorter_side, bilinear, 800, 0, kMean, kStd},
      {"deit", "", cropping, stretch, bicubic, 256, 224, kHalf, kHalf},
      {"detr", " table-transformer ", detr, shorter_side, bilinear, 800, 0, kMean, kStd},
      {"dinov3vit", " dinov3_vit ", resizing, stretch, bilinear, 224, 0, kMean, kStd},
      {"dpt", " depth_anything ", dpt, stretch, bicubic, 384, 0, kHalf, kHalf},
      {"efficientformer", "", cropping, stretch, bicubic, 224, 224, kMean, kStd},
      {"efficientnet", "", efficientnet, stretch, nearest, 346, 289, kHalf, kHalf},
      {"levit", "", levit, cover, bicubic, 224, 224, kMean, kStd},
      {"mobilenetv1", " mobilenet_v1 ", cropping, cover, bilinear, 256, 224, kHalf, kHalf},
      {"mobilenetv2", " mobilenet_v2 ", cropping, cover, bilinear, 256, 224, kHalf, kHalf},
      {"mobilevit", " mobilevitv2 ", mobilevit, cover, bilinear, 224, 256, {}, {}},
      {"poolformer", "", poolformer, cover, bicubic, 224, 224, kMean, kStd},
      {"pvt", " pvt_v2 ", resizing, stretch, bilinear, 224, 0, kMean, kStd},
      {"rtdetr", " d_fine rt_detr rt_detr_v2 ", detr, stretch, bilinear, 640, 0, kMean, kStd},
      {"sam", " sam_hq ", sam, longer_side, bilinear, 1024, 0, kMean, kStd},
      {"sam2", "", resizing, stretch, bilinear, 1024, 0, kMean, kStd},
      {"segformer", "", resizing, stretch, bilinear, 512, 0, kMean, kStd},
      {"siglip", "", resizing, stretch, bicubic, 224, 0, kHalf, kHalf},
      {"vit", " dinat ijepa nat swiftformer swin swinv2 vit_msn ", resizing, stretch, bilinear, 224,
       0, kHalf, kHalf},
      {"vithybrid", " vit_hybrid ", cropping, cover, bicubic, 224, 224, kClipMean, kClipStd},
      {"yolos", "", detr, shorter_side, bilinear, 800, 0, kMean, kStd},
  });
  const std::string family = ascii_lower(class_name.substr(
      0, std::min(class_name.find("ImageProcessor"), class_name.find("FeatureExtractor"))));
  for (const ImageProcessor& each : kKnown) {
    const bool is_used =
        each.name == model_type || contains(each.model_types, ' ' + model_type + ' ');
    if (class_name.empty() ? is_used : each.name == family) return &each;
  }
  return class_name.empty() ? &kUnnamed : nullptr;
}

}  // namespace ortune
