"""Prints what a vision model's own library answers in PyTorch, as one line of JSON.

NAME is one that vision_models.py makes, facebook/dinov2-small or facebook/detr-resnet-50. The
request on standard input is {"pictures": [paths], "texts": [...], "threshold": x}, where only the
pictures are needed. Each picture is run alone, so none is padded to another's size.
"""

import json
import sys
from pathlib import Path
from typing import Any

from vision_makers.common import CLASSES
from vision_makers.yolos import YOLO_SIZE, letterboxed, offline_ultralytics, yolov5_network
from vision_models import MAKERS

Answer = dict[str, Any]
REAL = ["facebook/dinov2-small", "facebook/detr-resnet-50"]


def pixel_values(source: str, pictures: list[Any]) -> list[Any]:
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(source, use_fast=False)
    return [processor(picture, return_tensors="pt").pixel_values for picture in pictures]


def dinov2(source: str, pictures: list[Any]) -> Answer:
    from transformers import AutoModel

    model = AutoModel.from_pretrained(source)
    vectors = [model(pixels).pooler_output[0] for pixels in pixel_values(source, pictures)]
    return {"pictures": [vector.tolist() for vector in vectors]}


def timm_backbone(source: str, pictures: list[Any]) -> Answer:
    import timm

    model = timm.create_model(f"local-dir:{source}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return {"pictures": [model(transform(picture)[None])[0].tolist() for picture in pictures]}


def two_towers(source: str, pictures: list[Any], texts: list[str]) -> Answer:
    """The vectors are not of unit length. Only the scores put the texts in the usual template."""
    from transformers import pipeline

    classify = pipeline("zero-shot-image-classification", source, device="cpu")
    model = classify.model
    vectors = [model.get_image_features(pixels)[0] for pixels in pixel_values(source, pictures)]
    answer = {"pictures": [vector.tolist() for vector in vectors], "texts": [], "scores": []}
    if texts:
        padding = "max_length" if model.config.model_type == "siglip" else True
        tokens = classify.tokenizer(texts, padding=padding, truncation=True, return_tensors="pt")
        answer["texts"] = model.get_text_features(**tokens).tolist()
        for picture in pictures:
            found = classify(picture, candidate_labels=texts, tokenizer_kwargs={"truncation": True})
            scores = {entry["label"]: entry["score"] for entry in found}
            answer["scores"].append([scores[text] for text in texts])
    return answer


def objects(names: Any, indices: Any, scores: Any, boxes: Any) -> list[Answer]:
    """The best first."""
    found = [
        {"index": int(index), "label": names[int(index)], "score": score, "box": box}
        for index, score, box in zip(indices.tolist(), scores.tolist(), boxes.tolist(), strict=True)
    ]
    return sorted(found, key=lambda entry: -entry["score"])


def detr(source: str, pictures: list[Any], threshold: float) -> Answer:
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    processor = AutoImageProcessor.from_pretrained(source, use_fast=False)
    model = AutoModelForObjectDetection.from_pretrained(source)
    answers = []
    for picture in pictures:
        outputs = model(**processor(picture, return_tensors="pt"))
        sizes = [(picture.height, picture.width)]
        [found] = processor.post_process_object_detection(outputs, threshold, sizes)
        names = model.config.id2label
        answers.append(objects(names, found["labels"], found["scores"], found["boxes"]))
    return {"objects": answers}


def yolo(name: str, source: str, pictures: list[Any], threshold: float) -> Answer:
    # Pads as Ultralytics does for the export: to the stride only if its shape is dynamic.
    options = {"imgsz": YOLO_SIZE, "conf": threshold, "rect": name.endswith("-dynamic")}
    if name == "yolo26n":
        options["nms"] = False
    with offline_ultralytics() as ultralytics:
        kind = ultralytics.RTDETR if "rtdetr" in name else ultralytics.YOLO
        model = kind(f"{source}/model.pt")
        results = [model.predict(picture, verbose=False, **options)[0] for picture in pictures]
    if name.endswith("-cls"):
        return {"scores": [result.probs.data.tolist() for result in results]}
    return {"objects": [objects(r.names, r.boxes.cls, r.boxes.conf, r.boxes.xyxy) for r in results]}


def yolov5(source: str, pictures: list[Any], threshold: float) -> Answer:
    """The rules of the yolov5 repository's detect.py, short of its rounding to whole pixels."""
    import torch

    with offline_ultralytics():
        from ultralytics.utils import nms, ops

        network = yolov5_network()
        network.load_state_dict(torch.load(f"{source}/weights.pt"))
        answers = []
        for picture in pictures:
            raw = network(letterboxed([picture]))
            scored = torch.cat([raw[..., :4], raw[..., 4:5] * raw[..., 5:]], -1).transpose(1, 2)
            [kept] = nms.non_max_suppression(scored, threshold, 0.45, max_det=1000)
            # Unlike later versions, it takes off padding that it has not rounded.
            gain = YOLO_SIZE / max(picture.size)
            padding = [(YOLO_SIZE - side * gain) / 2 for side in picture.size]
            boxes = (kept[:, :4] - torch.tensor(padding * 2)) / gain
            boxes = ops.clip_boxes(boxes, (picture.height, picture.width))
            answers.append(objects(CLASSES, kept[:, 5], kept[:, 4], boxes))
    return {"objects": answers}


def raw_outputs(name: str, source: str, pictures: list[Any]) -> Answer:
    from transformers import AutoModelForDepthEstimation, SamModel

    inputs = pixel_values(source, pictures)
    if name == "depth":
        model = AutoModelForDepthEstimation.from_pretrained(source)
        output, tensors = "predicted_depth", [model(x).predicted_depth for x in inputs]
    else:
        model = SamModel.from_pretrained(source)
        output, tensors = "image_embeddings", [model.get_image_embeddings(x) for x in inputs]
    return {
        "pixel_values": [list(pixels.shape) for pixels in inputs],
        "outputs": [
            {output: {"shape": list(tensor.shape), "values": tensor.flatten().tolist()}}
            for tensor in tensors
        ],
    }


def answer(name: str, folder: Path, request: dict[str, Any]) -> Answer:
    from transformers.image_utils import load_image

    source = name if name in REAL else str(folder / "source")
    pictures = [load_image(path) for path in request.get("pictures", [])]
    threshold = request.get("threshold")
    if threshold is None:
        threshold = 0.25 if name.startswith("yolo") else 0.5
    if name == "facebook/dinov2-small":
        return dinov2(source, pictures)
    if name == "timm-backbone":
        return timm_backbone(source, pictures)
    if name.startswith(("clip", "siglip")):
        return two_towers(source, pictures, request.get("texts", []))
    if name == "yolov5":
        return yolov5(source, pictures, threshold)
    if name.startswith("yolo"):
        return yolo(name, source, pictures, threshold)
    if name in ("depth", "sam"):
        return raw_outputs(name, source, pictures)
    return detr(source, pictures, threshold)


def main() -> None:
    if len(sys.argv) != 3 or sys.argv[1] not in [*MAKERS, *REAL]:
        sys.exit("usage: vision_answers.py NAME FOLDER < request.json")
    import torch

    with torch.no_grad():
        print(json.dumps(answer(sys.argv[1], Path(sys.argv[2]), json.load(sys.stdin))))


if __name__ == "__main__":
    main()
