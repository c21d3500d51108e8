import zipfile

import numpy as np
import pytest

from support import graphs
from support.cli import MINILM, SENTENCES
from support.wheels import wheel_for


@pytest.mark.parametrize("version", ["1.20.1", "1.24.4"])
def test_one_binary_serves_an_older_runtime(ortune, minilm, dense, tmp_path, version):
    with zipfile.ZipFile(wheel_for(version)) as wheel:
        (name,) = [name for name in wheel.namelist() if "/libonnxruntime." in name]
        runtime = ["--runtime", wheel.extract(name, tmp_path)]
    result = ortune.json("embed", MINILM, SENTENCES, *runtime)
    assert result["runtime"] == f"custom@{version}"
    expected = graphs.embed_reference(minilm, SENTENCES.read_text().splitlines(), 256)
    np.testing.assert_allclose(result["embeddings"], expected, atol=1e-5)

    # Its plan holds for that runtime alone.
    ortune("tune", dense, "--budget", "4s", *runtime)
    np.save(tmp_path / "x.npy", graphs.normal(2, 64))
    command = ["run", dense, "--inputs", tmp_path / "x.npy"]
    assert ortune.json(*command, *runtime)["plan"]
    assert f"tuned with the runtime custom@{version}" in ortune(*command).stderr
