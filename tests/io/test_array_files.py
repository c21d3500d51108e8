import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node

from support import graphs

NATIVE = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
]
EXTENDED = "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"
EXTENDED = [*EXTENDED.split(), "int4", "uint4", "int2", "uint2"]


def identity(ortune, folder, array, save=np.save, name="in.npy"):
    is_text = array.dtype.kind in "SU"
    native = array.dtype.newbyteorder("=")
    kind = TensorProto.STRING if is_text else helper.np_dtype_to_tensor_dtype(native)
    model = graphs.unary(folder / "identity.onnx", "Identity", None, kind)
    save(folder / name, array)
    ortune("run", model, "--inputs", folder / name, "-o", folder / "out.npy")
    return np.load(folder / "out.npy")


@pytest.mark.parametrize("dtype", NATIVE)
def test_numpys_own_types_in_any_layout(ortune, tmp_path, dtype):
    array = (np.arange(24).reshape(2, 3, 4) % 7).astype(dtype)
    awkward = np.asfortranarray(array.astype(array.dtype.newbyteorder(">")))
    for given in (array, awkward):
        np.testing.assert_array_equal(identity(ortune, tmp_path, given), array, strict=True)


@pytest.mark.parametrize("name", EXTENDED)
def test_types_that_numpy_lacks(ortune, tmp_path, name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    numbers = {"int": [-2, -1, 0, 1, 1], "uin": [3, 2, 0, 1, 1]}.get(name[:3], [0.5, 1, 2, 4, 8])
    kind = helper.np_dtype_to_tensor_dtype(dtype)
    nodes = [node("Cast", ["x"], ["wide"], to=graphs.FLOAT), node("Cast", ["f"], ["y"], to=kind)]
    inputs = [graphs.value("x", [5], kind), graphs.value("f", [5])]
    outputs = [graphs.value("wide", [5]), graphs.value("y", [5], kind)]
    model = graphs.save(tmp_path / "cast.onnx", nodes, inputs, outputs, opset=25, ir=13)
    np.savez(tmp_path / "in.npz", x=np.array(numbers).astype(dtype), f=np.float32(numbers))

    ortune("run", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    result = np.load(tmp_path / "out.npz")
    assert result["wide"].tolist() == numbers
    assert result["y"].view(dtype).astype(np.float32).tolist() == numbers
    printed = ortune.json("run", model, "--inputs", tmp_path / "in.npz")
    assert printed["outputs"][1]["values"] == numbers


def test_strings_scalars_and_empty_arrays(ortune, tmp_path):
    texts = np.array([["", "é🙂"], ["longer text", "x"]])
    for array in (texts, texts.astype(">U20").T, np.float32(3).reshape(()), np.zeros((0, 3))):
        np.testing.assert_array_equal(identity(ortune, tmp_path, array), array)
    assert identity(ortune, tmp_path, np.array([b"ab", b"c"])).tolist() == ["ab", "c"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives(ortune, tmp_path, save):
    array = graphs.normal(300, 300)
    np.testing.assert_array_equal(identity(ortune, tmp_path, array, save, "in.npz"), array)


def test_names_with_slashes_and_accents_in_any_locale(ortune, tmp_path):
    given, made = "entrée/x:0", "/sortie/é"
    values = [graphs.value(name, [2]) for name in (given, made)]
    model = graphs.save(
        tmp_path / "m é.onnx", [node("Neg", [given], [made])], values[:1], values[1:]
    )
    np.savez(tmp_path / "in.npz", **{given: np.float32([1, 2])})
    ortune.env["LC_ALL"] = "C"
    ortune("run", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")[made].tolist() == [-1, -2]


def test_bad_files_are_refused(ortune, dense, tmp_path):
    def refusal(name):
        return ortune.fails("invalid_input", "run", dense, "--inputs", tmp_path / name)

    np.save(tmp_path / "pickle.npy", np.array([{}], dtype=object))
    assert "pickled" in refusal("pickle.npy")
    np.save(tmp_path / "record.npy", np.zeros(2, dtype="f4,i4"))
    assert "structured" in refusal("record.npy")
    (tmp_path / "text.npy").write_text("1,2,3\n4,5,6\n")
    assert "NumPy's format" in refusal("text.npy")

    np.save(tmp_path / "x.npy", graphs.normal(4, 64))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-4])
    assert "cut off" in refusal("cut.npy")
    np.savez(tmp_path / "x.npz", x=graphs.normal(4, 64))
    whole = (tmp_path / "x.npz").read_bytes()
    for damaged in (whole[:-40], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]):
        (tmp_path / "bad.npz").write_bytes(damaged)
        assert "damaged" in refusal("bad.npz")
