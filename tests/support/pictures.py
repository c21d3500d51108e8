"""Generated pictures, and a classifier whose classes are the values that it is given."""

import numpy as np
from onnx.helper import make_node as node
from PIL import Image

from support import graphs

SIDE = 16


def picture(width, height, seed=0):
    """Smooth colours with noise on top, so that every filter gives other pixels."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8)).resize((width, height))
    noise = random.integers(-60, 60, (height, width, 3))
    return Image.fromarray((np.array(coarse) + noise).clip(0, 255).astype(np.uint8))


def mirror(folder, shape=("batch", 3, "height", "width"), kind=graphs.FLOAT, **files):
    """`files` are its side files, by their names without `.json`."""
    nodes = [node("Cast", ["x"], ["y"], to=graphs.FLOAT), node("Flatten", ["y"], ["logits"])]
    inputs, outputs = [graphs.value("x", shape, kind)], [graphs.value("logits", [shape[0], "n"])]
    graphs.save(folder / "model.onnx", nodes, inputs, outputs)
    for name, content in files.items():
        graphs.write_json(folder / f"{name}.json", content)
    return folder


def seen_by(ortune, model, *arguments):
    """What a `mirror` was given for each image, flattened."""
    results = ortune.json("classify", model, *arguments, "--top", 1 << 20)["results"]
    by_index = [sorted(each["classes"], key=lambda c: c["index"]) for each in results]
    return [np.array([each["logit"] for each in classes]) for classes in by_index]


def save_all(folder, images):
    folder.mkdir()
    for index, image in enumerate(images):
        image.save(folder / f"{index:03}.png")
    return folder
