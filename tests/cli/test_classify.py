import json

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node as node
from PIL import Image, ImageOps

from support import graphs, pictures
from support.pictures import SIDE

SIZES = [(16, 16), (97, 41), (33, 150), (20, 19), (7, 5), (1, 1), (300, 301)]
IMAGES = [pictures.picture(*size, seed=seed) for seed, size in enumerate(SIZES)]
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
STATISTICS = {"image_mean": MEAN, "image_std": STD}
TIMM = {"input_size": [3, SIDE, SIDE], "crop_pct": 0.8, "mean": MEAN, "std": STD}
BILINEAR, BICUBIC = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return pictures.save_all(tmp_path_factory.mktemp("classify") / "images", IMAGES)


def covering(image, side, resample):
    return image.resize([side * each // min(image.size) for each in image.size], resample)


def centred(image, offset=np.floor):
    left, top = (offset((side - SIDE) / 2) for side in image.size)
    return image.crop((left, top, left + SIDE, top + SIDE))


def normalized(image, mean=MEAN, std=STD):
    return ((np.array(image) / 255 - mean) / std).transpose(2, 0, 1)


def assert_sees(seen, prepare, tolerance=1e-6):
    for actual, image in zip(seen, IMAGES, strict=True):
        np.testing.assert_allclose(actual, prepare(image).ravel(), atol=tolerance)


@pytest.mark.parametrize("resample", [*map(Image.Resampling, range(6))], ids=lambda each: each.name)
def test_each_filter_gives_the_pixels_of_pillow(ortune, images, tmp_path, resample):
    config = STATISTICS | {"size": {"height": 24, "width": SIDE}, "resample": resample}
    seen = pictures.seen_by(ortune, pictures.mirror(tmp_path, preprocessor_config=config), images)
    assert_sees(seen, lambda image: normalized(image.resize((SIDE, 24), resample)))


PROCESSORS = {
    "vit": ({"size": SIDE}, lambda image: image.resize((SIDE, SIDE), BILINEAR)),
    "ConvNextFeatureExtractor": (
        {"size": SIDE, "crop_pct": 0.75, "resample": 3},
        lambda image: centred(covering(image, 21, BICUBIC)),
    ),
    "BitImageProcessor": (
        {"size": {"shortest_edge": 19}, "crop_size": {"height": SIDE, "width": SIDE}},
        lambda image: centred(covering(image, 19, BICUBIC)),
    ),
    "ViTImageProcessorFast": (
        {"size": SIDE, "do_center_crop": True, "crop_size": 8, "crop_pct": 0.5},
        lambda image: image.resize((SIDE, SIDE), BILINEAR),
    ),
    "DeiTImageProcessor": (
        {"size": 21, "crop_size": SIDE},
        lambda image: centred(image.resize((21, 21), BICUBIC)),
    ),
    "": ({"do_resize": False, "do_center_crop": True, "crop_size": SIDE}, centred),
}


@pytest.mark.parametrize("name", PROCESSORS)
def test_images_are_prepared_as_transformers_declares(ortune, images, tmp_path, name):
    config, frame = PROCESSORS[name]
    config = config | STATISTICS | {"image_processor_type": name}
    seen = pictures.seen_by(ortune, pictures.mirror(tmp_path, preprocessor_config=config), images)
    assert_sees(seen, lambda image: normalized(frame(image)))


@pytest.mark.parametrize(
    ("mode", "resize"),
    [
        ("center", lambda image: covering(image, 21, BICUBIC)),
        ("squash", lambda image: image.resize((21, 21), BICUBIC)),
    ],
)
def test_images_are_prepared_as_timm_declares(ortune, images, tmp_path, mode, resize):
    config = {"pretrained_cfg": TIMM | {"crop_mode": mode, "crop_pct": 0.75}}
    seen = pictures.seen_by(ortune, pictures.mirror(tmp_path, config=config), images)
    assert_sees(seen, lambda image: normalized(centred(resize(image), round)))


def test_flags_beat_the_files_and_change_the_fingerprint(ortune, images, tmp_path):
    model = pictures.mirror(tmp_path, preprocessor_config=STATISTICS | {"size": 40})
    flags = ["--image-size", SIDE, "--crop", 0.5, "--keep-aspect", "--resample", "bicubic"]
    flags += ["--mean", "0.1,0.2,0.3", "--std", 0.5, "--bgr"]
    assert_sees(
        pictures.seen_by(ortune, model, images, *flags),
        lambda image: normalized(centred(covering(image, 32, BICUBIC)), [0.1, 0.2, 0.3], 0.5)[::-1],
    )
    plain, batched, flipped = (
        ortune.json("classify", model, images / "000.png", *each)["fingerprint"]
        for each in ([], ["--batch", 4], ["--bgr"])
    )
    assert plain == batched != flipped


def test_what_nothing_declares_must_be_passed(ortune, images, tmp_path):
    model = pictures.mirror(tmp_path, ("batch", 3, SIDE, SIDE))
    error = ortune.fails("invalid_argument", "classify", model, images, "--mean", 0)
    assert "--std" in error
    assert "--mean" not in error
    usual = ortune.fails("invalid_argument", "classify", model, images).split("`")[-2].split()
    imagenet = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    assert_sees(
        pictures.seen_by(ortune, model, images, *usual),
        lambda image: normalized(centred(covering(image, 18, BILINEAR)), *imagenet),
    )


def test_a_command_that_only_times_may_assume(ortune, images, tmp_path):
    model = pictures.mirror(tmp_path, ("batch", 3, SIDE, SIDE))
    assert "--mean 0.485" in ortune("explain", model, "--inputs", images).stderr


def test_a_processor_that_cannot_be_followed_is_refused_by_name(ortune, images, tmp_path):
    for config, cause in [
        ({"image_processor_type": "DonutImageProcessor"}, "Donut"),
        ({"size": {"shortest_edge": SIDE}}, "--crop 1"),
    ]:
        model = pictures.mirror(tmp_path, preprocessor_config=STATISTICS | {"size": SIDE} | config)
        assert cause in ortune.fails("invalid_argument", "classify", model, images)


def test_without_resizing_only_the_pictures_of_another_size_fail(ortune, images, tmp_path):
    config = STATISTICS | {"size": SIDE, "do_resize": False}
    model = pictures.mirror(tmp_path, preprocessor_config=config)
    results = ortune.json("classify", model, images, status=1)["results"]
    refused = ["do_resize" in each.get("error", {}).get("cause", "") for each in results]
    assert refused == [size != (SIDE, SIDE) for size in SIZES]


def test_a_processor_has_its_defaults_even_inside_processor_config(ortune, images, tmp_path):
    config = {"image_processor": {"image_processor_type": "ViTImageProcessor", "size": SIDE}}
    seen = pictures.seen_by(ortune, pictures.mirror(tmp_path, processor_config=config), images)
    assert_sees(seen, lambda image: normalized(image.resize((SIDE, SIDE), BILINEAR), 0.5, 0.5))


@pytest.mark.parametrize(
    ("shape", "kind", "prepare"),
    [
        ((3, 3, SIDE, SIDE), TensorProto.FLOAT, normalized),
        (("n", SIDE, SIDE, 3), TensorProto.FLOAT, lambda i: normalized(i).transpose(1, 2, 0)),
        (("n", 3, SIDE, SIDE), TensorProto.FLOAT16, lambda i: normalized(i).astype(np.float16)),
        ((1, 1, SIDE, SIDE), TensorProto.UINT8, lambda i: np.array(ImageOps.grayscale(i))),
    ],
    ids=["fixed rows", "channels last", "float16", "grey bytes"],
)
def test_the_input_follows_the_graph(ortune, images, tmp_path, shape, kind, prepare):
    model = pictures.mirror(tmp_path, shape, kind, preprocessor_config=STATISTICS | {"size": 99})
    seen = pictures.seen_by(ortune, model, images)
    assert_sees(seen, lambda image: prepare(image.resize((SIDE, SIDE), BILINEAR)))


def colours(folder, last="Identity", output="logits", **config):
    """Its classes are the means of red, green and blue."""
    nodes = [node("GlobalAveragePool", ["x"], ["means"]), node("Flatten", ["means"], ["flat"])]
    nodes.append(node(last, ["flat"], [output]))
    inputs, outputs = [graphs.value("x", ["n", 3, "h", "w"])], [graphs.value(output, ["n", 3])]
    graphs.save(folder / "model.onnx", nodes, inputs, outputs)
    graphs.write_json(folder / "preprocessor_config.json", {"size": 4, "do_normalize": False})
    graphs.write_json(folder / "config.json", config)
    return folder


def test_classes_have_labels_and_scores_the_best_first(ortune, tmp_path):
    image = tmp_path / "image.png"
    Image.new("RGB", (9, 9), (51, 255, 102)).save(image)
    powers = np.exp([1, 0.4, 0.2])

    def classes(model, *flags):
        return json.loads(ortune("classify", model, image, *flags).stdout)["classes"]

    def assert_scores(model, expected):
        np.testing.assert_allclose([each["score"] for each in classes(model)], expected, rtol=1e-5)

    named = colours(tmp_path / "named", id2label={"2": "blue", "0": "red", "1": "green"})
    assert [(c["index"], c["label"]) for c in classes(named, "--top", 2)] == [
        (1, "green"),
        (2, "blue"),
    ]
    assert_scores(named, powers / powers.sum())
    assert_scores(colours(tmp_path / "soft", "Softmax", "scores"), powers / powers.sum())
    assert_scores(colours(tmp_path / "sure", "Sigmoid"), powers / (1 + powers))
    both = colours(tmp_path / "both", "Sigmoid", problem_type="multi_label_classification")
    assert_scores(both, powers / (1 + powers))
    several = colours(tmp_path / "several", problem_type="multi_label_classification")
    assert_scores(several, powers / (1 + powers))
    assert classes(several)[0]["label"] is None

    timm = colours(tmp_path / "timm", label_names=list("rgb"), label_descriptions={"g": "grass"})
    assert [each["label"] for each in classes(timm)] == ["grass", "b", "r"]
    labels = tmp_path / "labels.txt"
    labels.write_text("rouge\nvert \nbleu\n\n")
    assert classes(named, "--labels", labels)[0]["label"] == "vert"
    labels.write_text("rouge\n")
    assert "3 classes" in ortune.fails(
        "invalid_argument", "classify", named, image, "--labels", labels
    )


@pytest.mark.parametrize("settings", [(1, 1, 1), (3, 3, 4), (2, 1, 0)])
def test_results_keep_the_order_of_a_folder_with_any_settings(ortune, tmp_path, settings):
    folder = pictures.save_all(tmp_path / "a", [Image.new("L", (5, 5), i) for i in range(50)])
    pictures.save_all(folder / "deeper", [Image.new("L", (5, 5), 50)])
    pictures.save_all(folder / ".hidden", IMAGES[:1])
    (folder / "notes.txt").write_text("not an image")
    flags = "--threads {} --streams {} --batch {}".format(*settings).split()
    seen = pictures.seen_by(ortune, colours(tmp_path / "model"), folder, *flags)
    np.testing.assert_allclose([each[0] * 255 for each in seen], range(51), atol=1e-3)


def test_mistakes_are_explained(ortune, images, dense, tmp_path):
    config = STATISTICS | {"size": SIDE}
    model = pictures.mirror(tmp_path / "model", (1, 3, SIDE, SIDE), preprocessor_config=config)
    assert "does not classify" in ortune.fails("invalid_model", "classify", dense, images)
    assert "no pictures" in ortune.fails("not_found", "classify", model, model)
    for flag, value in [("--image-size", 9), ("--std", 0), ("--mean", "1,2"), ("--crop", "nan")]:
        assert flag in ortune.fails("invalid_argument", "classify", model, images, flag, value)
    for config in [{"size": -1}, {"size": "big"}, {"size": 8, "resample": 9}, {"size": []}]:
        graphs.write_json(model / "preprocessor_config.json", config)
        error = ortune.fails("invalid_model", "classify", model, images)
        assert "preprocessor_config.json" in error
    broken = colours(tmp_path / "broken", "Log")
    assert "NaN" in ortune.fails("invalid_model", "classify", broken, images, "--mean", 2)
