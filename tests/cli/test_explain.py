import pytest

from support.cli import SENTENCES


def test_it_accounts_for_a_whole_call(ortune, minilm):
    result = ortune.json("explain", minilm, "--inputs", SENTENCES)
    (cpu,) = result["placement"]
    assert (cpu["provider"], cpu["partitions"], cpu["share"]) == ("cpu", 1, pytest.approx(1))
    assert cpu["nodes"] == sum(len(group["nodes"]) for group in result["operators"]) > 100
    in_nodes = sum(group["seconds"] for group in result["operators"])
    assert in_nodes + result["unattributed_seconds"] == pytest.approx(result["seconds"])
    assert result["inputs"].startswith("input_ids [8, ")
    assert result["left_on_cpu"] == result["copies"] == []
    assert "cuda" in [each["provider"] for each in result["passed_over"]]


def test_shapes_choose_the_inputs(ortune, dense):
    assert "x [7, 64]" in ortune("explain", dense, "--dim", "batch=1:7:9").stdout
    assert "did you mean `batch`?" in ortune.fails(
        "invalid_argument", "explain", dense, "--dim", "bach=1"
    )


@pytest.mark.parametrize(
    ("requirement", "status"),
    [("cpu", 0), ("cpu:100%", 0), ("cuda", 3), ("cuda:0.1", 3), ("cuda:0", 3)],
)
def test_requiring_a_provider(ortune, dense, requirement, status):
    result = ortune.json("explain", dense, "--require-provider", requirement, status=status)
    assert result["required"][0]["held"] == (status == 0)


@pytest.mark.parametrize("requirement", ["cdua", "cpu:lots", "cpu:101%"])
def test_a_requirement_that_makes_no_sense(ortune, dense, requirement):
    ortune.fails("invalid_argument", "explain", dense, "--require-provider", requirement)
