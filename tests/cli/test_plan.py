"""`plan list`, `plan show` and `plan remove`."""

import json
import shutil

import pytest

from support import graphs, whisper
from support.hub import Hub
from support.plans import save_variant, tuned


def states(ortune, *args):
    return {each["path"]: each["state"] for each in ortune.json("plan", "list", *args)["plans"]}


def id_of(ortune, path):
    return next(each["id"] for each in ortune.json("plan", "list")["plans"] if each["path"] == path)


def paths(entries):
    return [each["path"] for each in entries]


@pytest.fixture
def saved(ortune, encoder):
    """The files of one model's plans. The tuned one is the oldest."""
    first = tuned(ortune, encoder)
    files = {
        "first": first,
        "latency": save_variant(first, "latency", later=1, goal="latency"),
        "foreign": save_variant(first, "foreign", later=2, machine={"cpu": "Abacus " * 20}),
        "shorter": save_variant(first, "shorter", later=3, task_options={"max_tokens": "5"}),
        "newer": save_variant(first, "newer", ortune_plan=2),
        "corrupt": first.with_name("corrupt.json"),
    }
    files["corrupt"].write_text("{")
    return {name: str(path) for name, path in files.items()}


def test_the_list_says_which_plan_commands_use(ortune, encoder, dense, saved):
    expected = {
        saved["first"]: "spare",
        saved["latency"]: "in_use",
        saved["foreign"]: "other_machine",
        saved["shorter"]: "other_options",
        saved["newer"]: "newer",
        saved["corrupt"]: "corrupt",
    }
    assert states(ortune, encoder) == expected
    (shown,) = ortune.json("plan", "show", encoder)["plans"]
    assert shown["plan"] == ortune.json("embed", encoder, "--text", "a")["plan"]
    assert states(ortune) == expected | {saved["shorter"]: "in_use"}
    assert states(ortune, "--goal", "latency") == {saved["latency"]: "in_use"}
    assert states(ortune, dense) == states(ortune, "--task", "rerank") == {}

    lines = ortune("plan", "list").stdout.splitlines()
    assert (lines[0], len(lines)) == ("encoder", 7)
    assert max(map(len, lines)) <= 80
    ortune.env["ORTUNE_PLAN"] = "none"
    assert "in_use" not in states(ortune, encoder).values()
    assert "no plan is in use" in ortune.fails("not_found", "plan", "show", encoder)


def test_show_describes_a_plan_in_80_columns(ortune, encoder, saved, tmp_path):
    def shown(*args):
        text = ortune("plan", "show", *args).stdout
        assert max(map(len, text.splitlines())) <= 80
        return " ".join(text.split())

    assert "embed, tuned for latency" in shown(encoder)
    assert "tuned for latency" not in shown(encoder, "--goal", "throughput")
    assert "tuned with another CPU (Abacus" in shown(id_of(ortune, saved["foreign"]))
    assert "newer release" in shown(id_of(ortune, saved["newer"]))
    assert "`--plan FILE`" in shown(shutil.copy(saved["first"], tmp_path / "copy.json"))
    for low, unclear in ((1.1, False), (0.9, True)):
        ratios = {"over_careful": {"value": 1.2, "low": low, "high": 1.3}}
        ratios["speedup"] = {"value": 2, "low": 1.9, "high": 2.1}
        text = shown(save_variant(saved["first"], "careful", measured=ratios))
        assert f"1.20x ({low:.2f} to 1.30) the speed of ONNX Runtime set up with care" in text
        assert ("no measurable gain" in text) == unclear
    ortune.fails("not_found", "plan", "show", encoder, "--accuracy", "fast")
    ortune.fails("not_found", "plan", "show", "0123abcd")


def test_remove_takes_only_what_is_named(ortune, encoder, saved, tmp_path):
    before = states(ortune)
    for words in ([], [""], ["--goal", "latency"], [encoder, "--all"]):
        assert "--all" in ortune.fails("invalid_argument", "plan", "remove", *words)
    copy = shutil.copy(saved["first"], tmp_path / "copy.json")
    assert "not in the store" in ortune.fails("invalid_argument", "plan", "remove", copy)
    assert (states(ortune), copy.exists()) == (before, True)

    result = ortune.json("plan", "remove", encoder, "--goal", "latency")
    assert paths(result["removed"]) == [saved["latency"]]
    assert paths(result["in_use"]) == [saved["first"]]
    assert "default settings" in ortune("plan", "remove", encoder).stdout
    assert ortune.json("embed", encoder, "--text", "a")["plan"] is None

    unreadable = {saved["corrupt"], saved["newer"]}
    assert set(paths(ortune.json("plan", "remove", "--all")["kept"])) == unreadable
    for path in unreadable:
        ortune("plan", "remove", id_of(ortune, path))
    assert list((ortune.home / "plans").iterdir()) == []


def test_the_plans_of_a_model_that_is_gone(ortune, encoder, dense):
    plan, other = tuned(ortune, encoder), tuned(ortune, dense)
    assert str(encoder.parent) not in plan.read_text()
    shutil.rmtree(encoder)
    listed = ortune.json("plan", "list")["plans"]
    assert [each["model_name"] for each in listed] == ["dense.onnx", "encoder"]
    assert "an id" in ortune.fails("not_found", "plan", "remove", encoder)
    ortune("plan", "remove", listed[1]["id"])
    assert list(states(ortune)) == [str(other)]
    ortune("plan", "remove", "--all")
    assert states(ortune) == {}


def test_a_bundle_keeps_its_plans(ortune, dense, tmp_path):
    tuned(ortune, dense)
    bundle = tmp_path / "bundle"
    ortune("bundle", dense, "-o", bundle)
    result = ortune.json("plan", "remove", bundle)
    assert [len(result[name]) for name in ("removed", "kept", "in_use")] == [1, 1, 1]
    assert json.loads(next(bundle.glob("plans/*.json")).read_text())["task"] == "tensors"


def test_a_hub_model_of_several_graphs(ortune, tmp_path):
    name = "hf:acme/whisper"
    (tmp_path / "whisper").mkdir()
    with Hub() as hub:
        hub.publish("acme/whisper", whisper.write(tmp_path / "whisper"))
        hub.publish("acme/other", graphs.encoder(tmp_path / "other"))
        ortune.env |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf")}
        expected = {str(tuned(ortune, name)): "in_use"}
        hub.requests.clear()
        assert states(ortune, name) == expected
        assert states(ortune, name, "--module", "decoder_merged") == expected
        assert states(ortune, "hf:acme/other") == {}
        shutil.rmtree(ortune.home / "models")
        assert paths(ortune.json("plan", "remove", name)["removed"]) == list(expected)
        assert not hub.requests
