"""Models whose files are links, as download tools leave them."""

import os

import numpy as np

from support import graphs

# Where the graph and its weights really are. A graph with no place is a plain file.
LINKED = {
    "Hugging Face cache": ("models--a--b/blobs/aa", "models--a--b/blobs/bb"),
    "Hugging Face local_dir": (None, "hub/models--a--b/blobs/bb"),
    "git-annex": (".git/annex/objects/a/aa", ".git/annex/objects/b/bb"),
    "DVC": (None, ".dvc/cache/files/md5/b/bb"),
    "one folder elsewhere": ("disk/aa", "disk/bb"),
}


def move_behind_link(file, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    file.rename(target)
    file.symlink_to(os.path.relpath(target, file.parent))


def check_linked(ortune, folder, layout, *flags):
    model = graphs.dense(folder / "onnx/model.onnx", external=True)
    feed = {"x": graphs.normal(2, 64)}
    expected = graphs.run_reference(model, feed)["y"]
    for file, place in zip((model, model.parent / "weights.bin"), LINKED[layout], strict=True):
        if place:
            move_behind_link(file, folder / place)
    np.savez(folder / "in.npz", **feed)
    ortune("run", model, "--inputs", folder / "in.npz", "-o", folder / "y.npz", *flags)
    np.testing.assert_allclose(np.load(folder / "y.npz")["y"], expected, atol=1e-6)
