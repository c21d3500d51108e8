"""Vectors of pictures, and models with a tower for pictures and one for texts."""

import json

import numpy as np
import pytest
from onnx.helper import make_node as node
from tokenizers import Tokenizer

from support import graphs, pictures, vision
from support.cli import Ortune
from support.text_classifier import sigmoid, softmax

IMAGES = [pictures.picture(*size, seed) for seed, size in enumerate([(50, 40), (20, 70), (32, 32)])]
LABELS = ["cat", "red kite", "zebra"]
LAYOUTS = {"joined": {}, "split": {"joined": False, "split": True}, "both": {"split": True}}


@pytest.fixture
def photos(tmp_path):
    return pictures.save_all(tmp_path / "photos", IMAGES)


@pytest.fixture
def labels(tmp_path):
    path = tmp_path / "labels.txt"
    path.write_text("\n".join(LABELS))
    return path


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def outputs_of(model, **more):
    pixels = np.concatenate([vision.pixel_values(image) for image in IMAGES])
    return graphs.run_reference(model / "model.onnx", {"pixel_values": pixels} | more)


def joined_outputs(folder, model_type, texts):
    """CLIP masks its padding. SigLIP sees it, and was trained with texts of full length."""
    model = vision.towers(folder / "reference", model_type)
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    tokenizer.enable_truncation(vision.TEXT_LENGTH)
    tokenizer.enable_padding(length=vision.TEXT_LENGTH, pad_id=tokenizer.token_to_id("[SEP]"))
    encoded = tokenizer.encode_batch(texts)
    feed = {"input_ids": np.array([each.ids for each in encoded])}
    if model_type == "clip":
        feed["attention_mask"] = np.array([each.attention_mask for each in encoded])
    return outputs_of(model, **feed)


def assert_vectors(document, expected):
    np.testing.assert_allclose(document["embeddings"], expected, atol=1e-5)


def scores_by_label(document):
    named = [{c["label"]: c["score"] for c in each["classes"]} for each in document["results"]]
    return [[scores[label] for label in LABELS] for scores in named]


def test_dinov2_gives_its_class_token_unless_asked_otherwise(ortune, photos, tmp_path):
    model = vision.backbone(tmp_path / "m")
    states = outputs_of(model)["last_hidden_state"]
    document = ortune.json("embed", model, photos)
    assert (document["pooling"], document["dimensions"]) == ("cls", graphs.WIDTH)
    assert_vectors(document, unit(states[:, 0]))
    assert_vectors(ortune.json("embed", model, photos, "--no-normalize"), states[:, 0])
    assert_vectors(ortune.json("embed", model, photos, "--pooling", "mean"), unit(states.mean(1)))


def test_a_pooled_output_comes_before_the_class_token(ortune, photos, tmp_path):
    model = vision.backbone(tmp_path / "m", "pooler_output")
    assert_vectors(ortune.json("embed", model, photos), unit(outputs_of(model)["pooler_output"]))


def test_pooling_is_not_guessed_for_an_unknown_transformer(ortune, photos, tmp_path):
    model = vision.backbone(tmp_path / "m", model_type="vit")
    assert "`--pooling` cls, mean or max" in ortune.fails(
        "invalid_argument", "embed", model, photos
    )
    expected = unit(outputs_of(model)["last_hidden_state"][:, 0])
    assert_vectors(ortune.json("embed", model, photos, "--pooling", "cls"), expected)


def test_a_feature_map_is_pooled_as_asked(ortune, photos, tmp_path):
    model = vision.backbone(tmp_path / "m", "feature_map", "resnet")
    maps = outputs_of(model)["feature_map"]
    for name, pool in (("mean", np.mean), ("max", np.max)):
        document = ortune.json("embed", model, photos, "--pooling", name)
        assert_vectors(document, unit(pool(maps, (2, 3))))
    assert "`--pooling`" in ortune.fails("invalid_model", "embed", model, photos)
    refusal = ortune.fails("invalid_argument", "embed", model, photos, "--pooling", "cls")
    assert "`--pooling` mean or max" in refusal


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_each_kind_of_output_says_which_picture_a_vector_is_from(ortune, photos, tmp_path):
    model, files = vision.backbone(tmp_path / "m"), sorted(photos.iterdir())
    expected = unit(outputs_of(model)["last_hidden_state"][:, 0])
    ortune("embed", model, *reversed(files), "-o", tmp_path / "listed.npy")
    np.testing.assert_allclose(np.load(tmp_path / "listed.npy"), expected[::-1], atol=1e-5)
    assert not (tmp_path / "listed.origins.jsonl").exists()

    (photos / "notes.txt").write_text("not a picture")
    ortune("embed", model, photos, "-o", tmp_path / "all.npy")
    np.testing.assert_allclose(np.load(tmp_path / "all.npy"), expected, atol=1e-5)
    origins = [{"index": index, "file": str(file)} for index, file in enumerate(files)]
    assert read_lines(tmp_path / "all.origins.jsonl") == origins

    ortune("embed", model, photos, "-o", tmp_path / "all.jsonl")
    lines = read_lines(tmp_path / "all.jsonl")
    np.testing.assert_allclose([line.pop("embedding") for line in lines], expected, atol=1e-5)
    assert lines == origins


def test_a_damaged_picture_puts_no_row_out_of_place(ortune, photos, tmp_path):
    model, files = vision.backbone(tmp_path / "m"), sorted(photos.iterdir())
    expected = unit(outputs_of(model)["last_hidden_state"][::2, 0])
    files[1].write_bytes(files[1].read_bytes()[:60])
    assert "001.png" in ortune("embed", model, photos, "-o", tmp_path / "all.npy", status=1).stderr
    np.testing.assert_allclose(np.load(tmp_path / "all.npy"), expected, atol=1e-5)
    named = [line["file"] for line in read_lines(tmp_path / "all.origins.jsonl")]
    assert named == [str(file) for file in files[::2]]

    refusal = ortune.fails("invalid_input", "embed", model, *files, "-o", tmp_path / "listed.npy")
    assert "out of place" in refusal
    assert not (tmp_path / "listed.npy").exists()


@pytest.mark.parametrize("layout", ["joined", "split"])
@pytest.mark.parametrize("model_type", ["clip", "siglip"])
def test_texts_and_pictures_land_in_one_space(ortune, photos, tmp_path, model_type, layout):
    model = vision.towers(tmp_path / "m", model_type, **LAYOUTS[layout])
    texts = [*LABELS, "too long " * 20]
    expected = joined_outputs(tmp_path, model_type, texts)
    assert_vectors(ortune.json("embed", model, photos), expected["image_embeds"])
    file = graphs.write_texts(tmp_path / "texts.jsonl", texts)
    assert_vectors(ortune.json("embed", model, file), expected["text_embeds"])
    assert_vectors(ortune.json("embed", model, "--text", "cat"), expected["text_embeds"][:1])


@pytest.mark.parametrize("layout", ["joined", "both"])
@pytest.mark.parametrize(("model_type", "activation"), [("clip", softmax), ("siglip", sigmoid)])
def test_labels_are_scored_as_the_joined_graph_scores_them(
    ortune, photos, labels, tmp_path, model_type, activation, layout
):
    model = vision.towers(tmp_path / "m", model_type, **LAYOUTS[layout])
    for template, flags in (("This is a photo of {}.", []), ("a {}", ["--label-template", "a {}"])):
        expected = joined_outputs(tmp_path, model_type, [*map(template.format, LABELS)])
        found = ortune.json("classify", model, photos, "--labels", labels, *flags)
        wanted = activation(expected["logits_per_image"])
        np.testing.assert_allclose(scores_by_label(found), wanted, atol=1e-4)


@pytest.mark.parametrize(("model_type", "activation"), [("clip", softmax), ("siglip", sigmoid)])
def test_split_towers_alone_need_the_logit_scale(
    ortune, photos, labels, tmp_path, model_type, activation
):
    model = vision.towers(tmp_path / "m", model_type, **LAYOUTS["split"])
    command = ["classify", model, photos, "--labels", labels, "--label-template", "{}"]
    assert "`--logit-scale`" in ortune.fails("invalid_argument", *command)
    command.append(f"--logit-scale={vision.LOGIT_SCALE}")
    if model_type == "siglip":
        assert "`--logit-bias`" in ortune.fails("invalid_argument", *command)
        command.append(f"--logit-bias={vision.LOGIT_BIAS}")
    wanted = activation(joined_outputs(tmp_path, model_type, LABELS)["logits_per_image"])
    np.testing.assert_allclose(scores_by_label(ortune.json(*command)), wanted, atol=1e-4)


def test_chunks_choose_the_texts_of_a_folder_that_has_pictures_too(ortune, photos, tmp_path):
    (photos / "notes.txt").write_text("cat")
    document = ortune.json("embed", vision.towers(tmp_path / "m"), photos, "--chunk", 64)
    assert_vectors(document, joined_outputs(tmp_path, "clip", ["cat"])["text_embeds"])


def test_the_logits_of_a_classifier_on_dinov2_are_no_vector(ortune, photos, tmp_path):
    nodes, weights = vision.patches("map")
    nodes += [
        node("ReduceMean", ["map", "places"], ["seen"], keepdims=0),
        node("MatMul", ["seen", "head"], ["output"]),
    ]
    weights |= {"places": np.array([2, 3]), "head": graphs.normal(graphs.WIDTH, len(LABELS))}
    model = vision.backbone(tmp_path / "m")
    outputs = [graphs.value("output", ["batch", len(LABELS)])]
    graphs.save(model / "model.onnx", nodes, [vision.PIXELS], outputs, weights)
    assert (
        ortune.json("tune", model, "--inputs", photos, "--budget", "1s")["plan"]["task"]
        == "classify"
    )


def test_a_plan_for_zero_shot_labels_holds_only_for_the_same_scores(
    ortune, photos, labels, tmp_path
):
    model = [vision.towers(tmp_path / "m", "siglip"), "--labels", labels]
    plan = ortune.json("tune", *model, "--inputs", photos, "--budget", "1s")["plan"]
    assert plan["task"] == "classify"
    assert ortune.json("classify", *model, photos)["plan"] == plan
    for flag in ("--label-template=a {}", "--logit-scale=3", "--logit-bias=3"):
        other = ortune.json("tune", *model, flag, "--inputs", photos, "--budget", "1s")["plan"]
        assert other["task_options"] != plan["task_options"]


def test_two_towers_need_labels_and_a_place_for_them(ortune, photos, labels, tmp_path):
    command = ["classify", vision.towers(tmp_path / "m"), photos]
    assert "`--labels FILE`" in ortune.fails("invalid_argument", *command)
    flags = ["--labels", labels, "--label-template", "a photo"]
    assert "`{}`" in ortune.fails("invalid_argument", *command, *flags)


def test_a_bundle_has_both_of_the_split_towers(ortune, photos, tmp_path):
    model = vision.towers(tmp_path / "m", **LAYOUTS["split"])
    ortune("bundle", model, "-o", tmp_path / "bundle")
    model.rename(tmp_path / "gone")
    elsewhere = Ortune(tmp_path / "empty")
    elsewhere.env["ORTUNE_OFFLINE"] = "1"
    expected = joined_outputs(tmp_path, "clip", ["cat"])
    for inputs, name in (([photos], "image_embeds"), (["--text", "cat"], "text_embeds")):
        assert_vectors(elsewhere.json("embed", tmp_path / "bundle", *inputs), expected[name])


def test_a_plan_tuned_on_pictures_is_for_that_tower_only(ortune, photos, tmp_path):
    model = vision.towers(tmp_path / "m")
    plan = ortune.json("tune", model, "--inputs", photos, "--budget", "3s")["plan"]
    assert plan["task"] == "embed_image"
    expected = joined_outputs(tmp_path, "clip", ["cat"])
    of_pictures = ortune.json("embed", model, photos)
    of_text = ortune.json("embed", model, "--text", "cat")
    assert (of_pictures["plan"], of_text["plan"]) == (plan, None)
    assert_vectors(of_pictures, expected["image_embeds"])
    assert_vectors(of_text, expected["text_embeds"])
