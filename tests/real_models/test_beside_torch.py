import numpy as np
import onnxruntime
import torch

import ortune.onnxruntime as ort


def test_the_drop_in_runs_in_a_process_with_torch_onnx_and_onnxruntime(
    ortune, tmp_path, monkeypatch
):
    monkeypatch.setenv("ORTUNE_HOME", str(ortune.home))
    network, x = (
        torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.GELU()).eval(),
        torch.randn(3, 8),
    )
    torch.onnx.export(network, (x,), tmp_path / "network.onnx", input_names=["x"])
    for module in (ort, onnxruntime):
        (y,) = module.InferenceSession(tmp_path / "network.onnx").run(None, {"x": x.numpy()})
        np.testing.assert_allclose(y, network(x).detach().numpy(), atol=1e-5)
