"""A local cluster of a head and two workers."""

import os
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
from ray.cluster_utils import Cluster

import ortune as package
import ortune.ray
from support import pictures, search, vision
from support.cli import BUILD, MINILM, ROOT, SENTENCES

TEXTS = SENTENCES.read_text().splitlines()


@pytest.fixture(scope="module")
def home(kept_store, minilm_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    for name in ("runtimes", "models"):
        (folder / name).symlink_to(kept_store.home / name)
    return folder


@pytest.fixture(scope="module")
def cluster(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORTUNE_HOME", str(home))
        patch.setenv("PYTHONPATH", str(BUILD / "python"))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        node = {"node_ip_address": "127.0.0.1", "object_store_memory": 200_000_000, "num_gpus": 0}
        head = node | {"num_cpus": 0, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=2, **node)
            ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


@pytest.fixture(scope="module")
def expected(home):
    return package.Embedder(MINILM, home=home, plan="none").embed(TEXTS)


def assert_whole(table, expected, copies):
    table = table.sort_by("id")
    assert table["id"].to_pylist() == list(range(len(TEXTS) * copies))
    vectors = np.array(table["embedding"].to_pylist())
    np.testing.assert_allclose(vectors, np.tile(expected, (copies, 1)), atol=1e-4)


def test_the_example_tunes_once_and_equals_one_process(cluster, home, expected, tmp_path):
    pq.write_table(pa.table({"id": range(len(TEXTS)), "body": TEXTS}), tmp_path / "texts.parquet")
    example = [ROOT / "examples/ray_parquet.py", tmp_path / "texts.parquet", tmp_path / "vectors"]
    command = [sys.executable, *example, "--column", "body", "--budget", "25"]
    subprocess.run(
        command, env=os.environ | {"RAY_ADDRESS": cluster.address}, check=True, timeout=600
    )
    assert_whole(pq.read_table(tmp_path / "vectors"), expected, 1)
    assert len(list(home.glob("plans/*/*.json"))) == 1


def test_no_row_is_lost_or_doubled_when_a_worker_is_killed(
    cluster, expected, tmp_path, monkeypatch
):
    marks = str(tmp_path)

    class Dying(ortune.ray.Embed):
        """The first to finish a second batch dies before it can hand that over."""

        batches = 0

        def __call__(self, table):
            result = super().__call__(table)
            self.batches += 1
            os.close(os.open(f"{marks}/{os.getpid()}.pid", os.O_CREAT))
            if self.batches == 2 and not os.access(f"{marks}/killed", os.F_OK):
                os.close(os.open(f"{marks}/killed", os.O_CREAT))
                os.kill(os.getpid(), signal.SIGKILL)
            return result

    monkeypatch.setattr(ortune.ray, "Embed", Dying)
    rows = [{"id": index, "text": text} for index, text in enumerate(TEXTS * 4)]
    texts = ray.data.from_items(rows, override_num_blocks=12)
    vectors = ortune.ray.embed(texts, MINILM, actors=2, batch_size=32, budget=None)
    assert_whole(pa.concat_tables(vectors.iter_batches(batch_format="pyarrow")), expected, 4)
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("*.pid"))) >= 2


def test_pictures_tokens_and_terms_equal_one_process(cluster, home, encoder, tmp_path):
    images = [pictures.picture(*size) for size in [(40, 30), (20, 50), (40, 30)]]
    files = sorted(map(str, pictures.save_all(tmp_path / "photos", images).iterdir()))
    backbone, yolo = vision.backbone(tmp_path / "backbone"), vision.yolo(tmp_path / "yolo")
    vectors = package.ImageEmbedder(backbone, home=home).embed_all(files)
    objects = package.Detector(yolo, home=home).detect_all(files)

    photos = ray.data.read_images(files, include_paths=True, override_num_blocks=1)
    photos = ortune.ray.embed_images(photos, backbone, actors=1, budget=None)
    photos = ortune.ray.detect(photos, yolo, actors=1, budget=None)
    rows = sorted(photos.take_all(), key=lambda row: row["path"])
    np.testing.assert_allclose([row["embedding"] for row in rows], vectors, atol=1e-5)
    for row, wanted in zip(rows, objects, strict=True):
        assert [each["label"] for each in row["objects"]] == vision.CLASSES
        boxes = [each["box"] for each in row["objects"]]
        np.testing.assert_allclose(boxes, [each.box for each in wanted], atol=1e-3)

    def cells(task, model, column, **options):
        actor = ortune.ray.Embed(str(model), "in", "out", {}, {"home": home} | options, task)
        table = pa.table({"in": column})
        assert actor(table[:0]).schema == actor(table).schema
        return actor(table)["out"].to_pylist()

    np.testing.assert_allclose(cells("embed_image", backbone, files), vectors, atol=1e-5)
    alike = ray.data.from_numpy(np.stack(images[::2])).take_batch(batch_format="pyarrow")["data"]
    np.testing.assert_allclose(cells("embed_image", backbone, alike), vectors[::2], atol=1e-5)
    assert cells("detect", yolo, files, threshold=1) == [[]] * 3

    column, texts = ["a b c", None, "word"], ["a b c", "", "word"]
    tokens = package.TokenEmbedder(encoder, home=home).embed(texts)
    for cell, wanted in zip(cells("embed_tokens", encoder, column), tokens, strict=True):
        np.testing.assert_allclose(cell, wanted, atol=1e-5)
    splade = search.splade(tmp_path / "splade")
    terms = package.SparseEmbedder(splade, home=home).embed(texts)
    for cell, wanted in zip(cells("embed_sparse", splade, column), terms, strict=True):
        assert cell["indices"] == wanted.indices.tolist()
        np.testing.assert_allclose(cell["values"], wanted.values, atol=1e-5)
