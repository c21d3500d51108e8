"""Detectors, and the other models that take pictures or audio as their files say."""

import ctypes.util
import json
import wave
from dataclasses import asdict

import numpy as np
import pytest
from onnx.helper import make_node as node
from PIL import Image

import ortune as package
from capi.test_c_abi import INVALID_INPUT, Api, LoadOptions, sized, tensors
from support import graphs, pictures, vision
from support.cli import skip_unless
from support.graphs import INT64, value
from support.kserve import infer
from support.serving import Server
from support.text_classifier import sigmoid, softmax
from support.vision import CLASSES, SIDE, YOLO_SIDE

# Pillow and OpenCV halve these alike, but for noise that the models' mean colours do not see.
WIDE, TALL = pictures.picture(128, 64, 1), pictures.picture(32, 128, 2)
IMAGES = [WIDE, TALL, pictures.picture(64, 64, 3), pictures.picture(128, 64, 4)]
DISTINCT = [0, 2, 3]  # Those of vision.OBJECTS that YOLO's usual limits leave.


@pytest.fixture
def photos(tmp_path):
    return pictures.save_all(tmp_path / "photos", IMAGES)


@pytest.fixture
def yolo(tmp_path):
    return vision.yolo(tmp_path / "yolo")


def corners(boxes):
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def listed(indices, scores, boxes, rows, labels=CLASSES):
    return [
        {
            "index": int(indices[row]),
            "label": labels[int(indices[row])] if labels else None,
            "score": pytest.approx(scores[row], abs=1e-3),
            "box": pytest.approx(boxes[row].tolist(), abs=0.05),
        }
        for row in rows
    ]


def yolo_objects(model, image, rows=DISTINCT, layout="columns", labels=CLASSES):
    gain = YOLO_SIDE / max(image.size)
    size = [round(side * gain) for side in image.size]
    margin = tuple((YOLO_SIDE - side) // 2 for side in size)
    boxed = Image.new("RGB", (YOLO_SIDE, YOLO_SIDE), (114, 114, 114))
    boxed.paste(image.resize(size, Image.Resampling.BOX), margin)
    pixels = np.float32(boxed).transpose(2, 0, 1)[None] / 255
    [output] = graphs.run_reference(model / "model.onnx", {"images": pixels})["output0"]
    if layout == "final":
        boxes, scores, indices = output[:, :4], output[:, 4], output[:, 5]
    else:
        output = output.T if layout == "columns" else output
        by_class = output[:, 4:] if layout == "columns" else output[:, 5:] * output[:, 4:5]
        boxes, scores, indices = corners(output[:, :4]), by_class.max(1), by_class.argmax(1)
    boxes = ((boxes - margin * 2) / gain).clip(0, image.size * 2)
    return listed(indices, scores, boxes, rows, labels)


def detected(ortune, model, *arguments):
    return [each["objects"] for each in ortune.json("detect", model, *arguments)["results"]]


@pytest.mark.parametrize(
    ("layout", "classes", "rows"),
    [
        ("columns", CLASSES, DISTINCT),
        ("rows", CLASSES, DISTINCT),
        ("final", CLASSES, [0, 1, 2, 3]),  # Such a graph has had the last word on overlaps.
        ("columns", ["cat"], [0, 3]),
        ("rows", ["cat"], [0, 3]),  # Its rows are as long as those of `final`.
        ("final", ["cat"], [0, 1, 2, 3]),
        ("columns", ["cat", "dog"], DISTINCT),
    ],
)
def test_each_layout_of_yolo_gives_boxes_in_the_pictures_pixels(
    ortune, photos, tmp_path, layout, classes, rows
):
    model = vision.yolo(tmp_path / "m", layout, classes)
    expected = [yolo_objects(model, image, rows, layout, classes) for image in IMAGES]
    assert detected(ortune, model, photos) == expected


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        (["--threshold", 0.1], [*DISTINCT, 4]),
        (["--threshold", 0.63], [0, 2]),
        (["--threshold", 1], []),
        (["--max-objects", 2], [0, 2]),
        (["--max-overlap", 1], [0, 1, 2, 3]),
    ],
)
def test_limits_on_the_objects(ortune, yolo, photos, flags, rows):
    assert detected(ortune, yolo, photos / "000.png", *flags) == [yolo_objects(yolo, WIDE, rows)]


@pytest.mark.parametrize("flag", ["--threshold=1.5", "--max-overlap=-0.1", "--max-objects=0"])
def test_a_limit_out_of_range_is_refused(ortune, yolo, photos, flag):
    assert flag.split("=")[0] in ortune.fails("invalid_argument", "detect", yolo, photos, flag)


def test_a_damaged_picture_does_not_stop_the_others(ortune, yolo, photos):
    (photos / "001.png").write_bytes((photos / "001.png").read_bytes()[:60])
    result = ortune("detect", yolo, photos, status=1)
    assert "001.png" in result.stderr
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"file": str(photos / f"00{index}.png"), "objects": yolo_objects(yolo, IMAGES[index])}
        for index in (0, 2, 3)
    ]


ODD_NAMES = ["pilot's seat, {1: 2}", "a 3\" nail's \\ tip\t", "café \x7f\u200b 猫 \U000e0001"]


@pytest.mark.parametrize(
    ("written", "names"),
    [
        (str(dict(enumerate(ODD_NAMES))), ODD_NAMES),
        (ascii(dict(enumerate(ODD_NAMES))), ODD_NAMES),
        (str(ODD_NAMES), ODD_NAMES),
        (json.dumps(dict(enumerate(CLASSES))), CLASSES),
        ("{2: 30, 0: 10, 1: 20}", ["10", "20", "30"]),
    ],
    ids=["repr", "escaped", "list", "json", "numbers"],
)
def test_names_are_read_as_python_wrote_them(ortune, photos, tmp_path, written, names):
    [objects] = detected(ortune, vision.yolo(tmp_path / "m", names=written), photos / "000.png")
    assert [each["label"] for each in objects] == names


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("names", "{0: 'person', 1: 'ca"),
        ("names", "{0: 'person',"),
        ("names", "{0 'person'}"),
        ("names", r"{0: '\ud800'}"),
        ("names", "{99999999999: 'person'}"),
        ("imgsz", "[0, 0]"),
        ("imgsz", "large"),
    ],
)
def test_damaged_metadata_is_named(ortune, photos, tmp_path, key, text):
    model = vision.yolo(tmp_path / "m", **{key: text})
    assert f"`{key}`" in ortune.fails("invalid_model", "detect", model, photos)


def test_what_only_looks_like_a_detector_is_refused(ortune, photos, tmp_path):
    model = vision.yolo(tmp_path / "segment", task="segment")
    assert "`segment`" in ortune.fails("invalid_model", "detect", model, photos)
    model = vision.yolo(tmp_path / "misnamed", names="{0: 'a', 1: 'b'}")
    assert "2 classes" in ortune.fails("invalid_model", "detect", model, photos)


def test_a_bare_graph_asks_for_flags_that_then_work(ortune, photos, tmp_path):
    model = vision.yolo(tmp_path / "m")
    vision.set_metadata(model / "model.onnx")
    flags = "--keep-aspect --mean 0 --std 1"
    assert f"`{flags}`" in ortune.fails("invalid_argument", "detect", model, photos)
    expected = [yolo_objects(model, image, labels=None) for image in IMAGES]
    assert detected(ortune, model, photos, *flags.split()) == expected


def detr_objects(model, image, by_softmax, masked):
    size = [side * SIDE // min(image.size) for side in image.size] if by_softmax else (SIDE, SIDE)
    feed = {"pixel_values": vision.pixel_values(image, size)}
    if masked:
        feed["pixel_mask"] = np.ones((1, size[1], size[0]), np.int64)
    outputs = graphs.run_reference(model / "model.onnx", feed)
    scores = softmax(outputs["logits"][0])[:, :-1] if by_softmax else sigmoid(outputs["logits"][0])
    boxes = corners(outputs["pred_boxes"][0]) * (image.size * 2)
    return listed(scores.argmax(1), scores.max(1), boxes, range(4))


@pytest.mark.parametrize(
    ("model_type", "masked"), [("detr", False), ("detr", True), ("rt_detr", False)]
)
def test_the_detr_family_with_pictures_of_several_sizes_in_a_batch(
    ortune, photos, tmp_path, model_type, masked
):
    model = vision.detr(tmp_path / "m", model_type, masked)
    expected = [detr_objects(model, image, model_type == "detr", masked) for image in IMAGES]
    assert detected(ortune, model, photos, "--batch", 4, "--streams", 1) == expected


def test_the_signature_of_rt_detrs_own_exporter(ortune, photos, tmp_path):
    boxes, scores = vision.candidates(8, len(CLASSES))
    nodes, weights = vision.tinted("images", corners(boxes), "shares")
    scoring, more = vision.tinted("images", scores.max(1), "scores")
    nodes += [
        *scoring,
        node("Concat", ["orig_target_sizes"] * 2, ["sides"], axis=1),
        node("CastLike", ["sides", "shares"], ["floats"]),
        node("Unsqueeze", ["floats", "second"], ["factors"]),
        node("Mul", ["shares", "factors"], ["boxes"]),
        node("Shape", ["scores"], ["shape"]),
        node("Expand", ["classes", "shape"], ["labels"]),
    ]
    weights |= more | {"second": np.array([1]), "classes": scores.argmax(1)}
    inputs = [value("images", ["n", 3, SIDE, SIDE]), value("orig_target_sizes", ["n", 2], INT64)]
    outputs = [value("labels", ["n", 8], INT64), value("boxes", ["n", 8, 4])]
    outputs.append(value("scores", ["n", 8]))
    model = graphs.save(tmp_path / "m/model.onnx", nodes, inputs, outputs, weights)
    for image, objects in zip(IMAGES, detected(ortune, model, photos, "--batch", 4), strict=True):
        pixels = np.float32(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)) / 255
        feed = {"images": pixels.transpose(2, 0, 1)[None], "orig_target_sizes": [image.size]}
        own = {name: rows[0] for name, rows in graphs.run_reference(model, feed).items()}
        assert objects == listed(own["labels"], own["scores"], own["boxes"], range(4), None)


@pytest.fixture
def cairo():
    skip_unless(ctypes.util.find_library("cairo"), "libcairo2 is not installed")


@pytest.mark.usefixtures("cairo")
def test_a_drawing_differs_only_on_the_box_and_its_label(ortune, yolo, tmp_path):
    image, folder = pictures.picture(400, 300), tmp_path / "drawn/here"
    image.save(tmp_path / "photo.png")
    flags = ["--draw", folder, "--max-objects", 1]
    [result] = ortune.json("detect", yolo, tmp_path / "photo.png", *flags)["results"]
    assert result["drawing"] == str(folder / "photo.png")
    changed = (np.array(Image.open(result["drawing"]).convert("RGB")) != np.array(image)).any(2)
    left, top, right, bottom = map(round, result["objects"][0]["box"])
    assert changed[top:bottom, [left, right]].all()
    assert changed[[top, bottom], left:right].all()
    assert changed[top - 10 : top, left : left + 20].all()
    assert not changed[top + 2 : bottom - 2, left + 2 : right - 2].any()
    changed[top - 20 : bottom + 2, left - 2 : right + 2] = False
    assert not changed.any()


@pytest.mark.usefixtures("cairo")
def test_drawings_whose_names_collide_are_all_kept(ortune, yolo, tmp_path):
    files = [tmp_path / name for name in ("a/x.png", "b/x.png", "b/X.jpg", "b/x-2.png")]
    for file, width in zip(files, range(40, 44), strict=True):
        file.parent.mkdir(exist_ok=True)
        pictures.picture(width, 30).save(file)
    results = ortune.json("detect", yolo, *files, "--draw", tmp_path / "drawn")["results"]
    assert [Image.open(each["drawing"]).width for each in results] == [40, 41, 42, 43]
    assert len({each["drawing"].lower() for each in results}) == len(files)


def test_a_drawing_never_replaces_an_input(ortune, yolo, photos, tmp_path):
    before = {file: file.read_bytes() for file in photos.iterdir()}
    (tmp_path / "link").symlink_to(photos)
    for given, folder in ((photos, photos), (photos / "000.png", tmp_path / "link")):
        assert "000.png" in ortune.fails(
            "invalid_argument", "detect", yolo, given, "--draw", folder
        )
    assert {file: file.read_bytes() for file in photos.iterdir()} == before


def test_a_drawing_never_replaces_a_picture_beside_the_inputs(ortune, yolo, photos):
    before = (photos / "000.png").read_bytes()
    WIDE.save(photos / "000.jpg")
    command = ["detect", yolo, photos / "000.jpg", "--draw", photos]
    assert "a folder of its own" in ortune.fails("invalid_argument", *command)
    assert (photos / "000.png").read_bytes() == before


def test_an_ultralytics_classifier_needs_no_flags(ortune, photos, tmp_path):
    nodes = [
        node("Flatten", ["images"], ["values"]),
        node("MatMul", ["values", "w"], ["logits"]),
        node("Softmax", ["logits"], ["output0"]),
    ]
    weights = {"w": graphs.normal(3 * SIDE * SIDE, 3) / SIDE}
    signature = [value("images", [1, 3, SIDE, SIDE])], [value("output0", [1, 3])]
    model = graphs.save(tmp_path / "m/model.onnx", nodes, *signature, weights)
    names = str(dict(enumerate(CLASSES)))
    vision.set_metadata(model, author="Ultralytics", task="classify", imgsz="[32, 32]", names=names)
    middle = WIDE.resize((64, 32), Image.Resampling.BILINEAR).crop((16, 0, 48, 32))
    pixels = np.float32(middle).transpose(2, 0, 1)[None] / 255
    [scores] = graphs.run_reference(model, {"images": pixels})["output0"]
    [result] = ortune.json("classify", model, photos / "000.png")["results"]
    found = {each["label"]: each["score"] for each in result["classes"]}
    assert found == pytest.approx(dict(zip(CLASSES, scores, strict=True)), abs=1e-4)
    assert "`ortune classify`" in ortune.fails("invalid_model", "detect", model, photos)


def test_tune_judges_a_lossy_candidate_by_its_boxes(ortune, tmp_path):
    model = vision.yolo(tmp_path / "m", layers=4)
    images = [pictures.picture(24, 16, seed) for seed in range(128)]
    folder = pictures.save_all(tmp_path / "photos", images)
    flags = ["--accuracy", "fast", "--budget", "6s", "--threads", 1]
    tuned = ortune.json("tune", model, "--inputs", folder, *flags)
    assert tuned["plan"]["task"] == "detect"
    judged = [each["quality"] for each in tuned["trials"] if each["lossy"] and each["quality"]]
    assert max(each["same_boxes"] for each in judged) == 1


def test_run_and_explain_take_a_picture(ortune, photos, tmp_path):
    model, saved = vision.depth(tmp_path / "m"), tmp_path / "depth.npy"
    ortune(
        "run", model, "--inputs", photos / "000.png", "--inputs", photos / "003.png", "-o", saved
    )
    pixels = np.concatenate([vision.pixel_values(each, (64, 32)) for each in IMAGES[::3]])
    expected = graphs.run_reference(model / "model.onnx", {"pixel_values": pixels})
    np.testing.assert_allclose(np.load(saved), expected["predicted_depth"], atol=1e-4)
    explained = ortune.json("explain", model, "--inputs", photos / "000.png")
    assert explained["inputs"] == "pixel_values [1, 3, 32, 64]"

    both = ["--inputs", photos / "000.png", "--inputs", photos / "001.png"]
    assert "different sizes" in ortune.fails("invalid_input", "run", model, *both)
    (model / "preprocessor_config.json").unlink()
    (model / "config.json").unlink()
    assert "preprocessor_config.json" in ortune.fails("invalid_input", "run", model, *both[:2])


def test_run_and_explain_take_audio(ortune, tmp_path):
    nodes = [node("Tanh", ["input_values"], ["features"])]
    signature = [[value(name, ["batch", "samples"])] for name in ("input_values", "features")]
    model = graphs.save(tmp_path / "m/model.onnx", nodes, *signature)
    config = {"feature_extractor_type": "Wav2Vec2FeatureExtractor", "do_normalize": True}
    graphs.write_json(model.with_name("preprocessor_config.json"), config)
    samples, file = np.int16(graphs.normal(16000) * 3000 + 500), tmp_path / "noise.wav"
    with wave.open(str(file), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(samples.tobytes())
    ortune("run", model, "--inputs", file, "-o", tmp_path / "features.npy")
    expected = np.tanh((samples - samples.mean()) / samples.std())
    np.testing.assert_allclose(np.load(tmp_path / "features.npy"), [expected], atol=1e-4)
    assert ortune.json("explain", model, "--inputs", file)["inputs"] == "input_values [1, 16000]"


@pytest.mark.parametrize(
    ("make", "wrong", "right"),
    [
        (vision.yolo, "classify", "detect"),
        (vision.yolo, "embed", "detect"),
        (vision.detr, "classify", "detect"),
        (vision.detr, "embed", "detect"),
        (vision.backbone, "classify", "embed"),
        (vision.backbone, "detect", "embed"),
        (vision.towers, "detect", "embed"),
        (graphs.encoder, "detect", "embed"),
        (vision.depth, "detect", "run"),
    ],
)
def test_the_wrong_command_names_the_right_one(ortune, photos, tmp_path, make, wrong, right):
    error = ortune.json(wrong, make(tmp_path / "m"), photos, status=1)["error"]
    assert f"`ortune {right}`" in error["hint"]


def backbone_vectors(model):
    pixels = np.concatenate([vision.pixel_values(image) for image in IMAGES])
    states = graphs.run_reference(model / "model.onnx", {"pixel_values": pixels})
    return states["last_hidden_state"][:, 0]


def test_from_python(ortune, yolo, photos, tmp_path):
    def plain(objects):
        return [asdict(each) | {"box": list(each.box)} for each in objects]

    given = [photos / "000.png", *map(np.array, IMAGES[1:])]
    detector = package.Detector(yolo, home=ortune.home)
    expected = [yolo_objects(yolo, image) for image in IMAGES]
    assert [plain(objects) for objects in detector.detect_all(given)] == expected
    assert plain(detector.detect(given[0], threshold=0.1)) == yolo_objects(yolo, WIDE, [0, 2, 3, 4])
    assert detector.detect_all([]) == []

    model = vision.backbone(tmp_path / "backbone")
    embedder = package.ImageEmbedder(model, home=ortune.home, normalize=False)
    np.testing.assert_allclose(embedder.embed_all(given), backbone_vectors(model), atol=1e-5)
    assert embedder.embed(given[0]).shape == (embedder.dimensions,)
    assert embedder.embed_all([]).shape == (0, graphs.WIDTH)
    with pytest.raises(package.Error, match="`Detector`"):
        package.ImageEmbedder(yolo, home=ortune.home)


def test_from_c(ortune, yolo, tmp_path):
    api, model = Api(ortune.home), vision.backbone(tmp_path / "backbone")
    arrays = {str(index): np.array(image) for index, image in enumerate(IMAGES)}
    detector = api.make("detector_new", api.model(yolo), None)
    expected = [yolo_objects(yolo, image) for image in IMAGES]
    assert api.json("detect", detector, *tensors(**arrays)) == expected
    assert api.json("detector_describe", detector)["labels"] == CLASSES
    floats = np.float32(WIDE)
    assert "uint8" in api.fails(INVALID_INPUT, "detect", detector, *tensors(x=floats))

    options = sized(LoadOptions, more=b'{"normalize": false}')
    embedder = api.make("image_embedder_new", api.model(model), options)
    [vectors] = api.arrays(api.make("embed_images", embedder, *tensors(**arrays))).values()
    np.testing.assert_allclose(vectors, backbone_vectors(model), atol=1e-5)
    assert api.json("image_embedder_describe", embedder)["dimensions"] == graphs.WIDTH
    for kind, handle in api.made:
        api("image_embedder_free" if kind == "image" else f"{kind}_free", handle)


def test_from_the_server(ortune, yolo, photos, tmp_path):
    clip = vision.towers(tmp_path / "clip")
    feed = {"image": np.array([file.read_bytes() for file in sorted(photos.iterdir())], object)}
    with Server(ortune, yolo, clip) as server:
        found = infer(server, "yolo", feed)
        of_pictures = infer(server, "clip", feed).as_numpy("embedding")
        of_text = infer(server, "clip-text", {"text": np.array(["cat"], object)})
        reply = server.ask("/v1/embeddings", {"model": "clip", "input": "cat"}).json
    assert found.as_numpy("offsets").tolist() == [0, 3, 6, 9, 12]
    columns = {name: found.as_numpy(name).tolist() for name in ("index", "score", "box")}
    columns["label"] = found.as_numpy("label").astype(str).tolist()
    objects = [{name: column[row] for name, column in columns.items()} for row in range(12)]
    assert objects == [each for image in IMAGES for each in yolo_objects(yolo, image)]

    ids = np.array([graphs.tokenizer_from(graphs.letter_tokenizer(), 8).encode("cat").ids])
    pixels = np.concatenate([vision.pixel_values(image) for image in IMAGES])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "pixel_values": pixels}
    expected = graphs.run_reference(clip / "model.onnx", inputs)
    np.testing.assert_allclose(of_pictures, expected["image_embeds"], atol=1e-5)
    for vectors in (of_text.as_numpy("embedding"), [reply["data"][0]["embedding"]]):
        np.testing.assert_allclose(vectors, expected["text_embeds"], atol=1e-5)
