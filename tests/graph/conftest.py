import pytest


@pytest.fixture
def rewrite(ortune, tmp_path):
    """Gives the file of a model after some rewrites."""

    def export(model, *names, flags=()):
        path = tmp_path / f"{'-'.join(names) or 'copy'}.onnx"
        ortune("export", model, "-o", path, *(f"--rewrite={name}" for name in names), *flags)
        return path

    return export
