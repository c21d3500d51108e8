#pragma once

#include <optional>
#include <string>
#include <vector>

#include "media/pictures/ultralytics.h"
#include "tasks/detect/boxes.h"
#include "tasks/pictures/loaded_pictures.h"

namespace ortune {

/// How a detector's graph gives its boxes.
class DetectorOutputs {
 public:
  /// Nothing unless it has the outputs of a detector. `labels` is how many classes have names.
  static std::optional<DetectorOutputs> find(const Model& model, const ImageGraph& graph,
                                             std::size_t labels);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool is_yolo() const { return family_ == Family::yolo; }
  /// Whether more than the shape of its output says that it is a detector.
  [[nodiscard]] bool is_declared() const { return !is_yolo() || !ultralytics_.task.empty(); }

  struct Candidates {
    Detections all;               ///< Their boxes are in the pixels of the graph's input.
    BoxLimits usual;              ///< What its maker's library does with them.
    bool in_fixed_order = false;  ///< The graph has not chosen or sorted them.
  };
  /// Those that score over `least`, which is by default the usual threshold. The outputs are
  /// finite.
  [[nodiscard]] Candidates candidates(const SeenPicture& seen, std::optional<double> least) const;
  [[nodiscard]] double usual_threshold() const { return is_yolo() ? 0.25 : 0.5; }

  /// From the pixels of the graph's input to those of the picture.
  [[nodiscard]] Box in_picture(Box box, const Framing& framing) const;

 private:
  enum class Family {
    queries,  ///< DETR's logits and relative boxes.
    scaled,   ///< RT-DETR's own export: labels, boxes and scores.
    yolo,
  };

  void read_queries(const SeenPicture& seen, double least, Candidates& found) const;
  /// Whether rows of six values are each a box, a score and a class.
  [[nodiscard]] bool are_final(std::size_t rows) const;
  void read_yolo(const SeenPicture& seen, double least, Candidates& found) const;

  Family family_ = Family::yolo;
  std::vector<std::string> names_;
  std::string model_type_;
  std::size_t labels_ = 0;
  Ultralytics ultralytics_;  ///< Its task is empty for a graph from elsewhere.
};

}  // namespace ortune
