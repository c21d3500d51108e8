"""Whether ortune proves a model's rows independent, and that its answer is right either way."""

import numpy as np

from support import blocks

NOT_PROVED = "rows are not cut, merged or padded"


def run_in_parts(ortune, model, feed, *flags):
    """Returns the log, once the outputs have matched those of one whole call to ONNX Runtime."""
    inputs, outputs = model.with_suffix(".in.npz"), model.with_suffix(".out.npz")
    np.savez(inputs, **feed)
    result = ortune("run", model, "--inputs", inputs, "-o", outputs, *(flags or ("--batch", 2)))
    for actual, expected in zip(np.load(outputs).values(), blocks.run(model, feed), strict=True):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
    return result.stderr


def is_proved(ortune, model, feed):
    return NOT_PROVED not in run_in_parts(ortune, model, feed)
