"""Rerankers built on causal models, and those with a sentence-transformers head."""

import numpy as np
import pytest

from support import graphs, search
from support.search import IDS, REWRITES, WIDTH, message, ranked, templated
from support.text_classifier import sigmoid

QUERY = "who is it?"
DOCUMENTS = ["It is I.", "", "f(x) = x + 1", "a b, " * 30]
QWEN3 = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and "
    'the Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n'
    "<|im_start|>user\n<Instruct>: Given a web search query, retrieve relevant passages that "
    "answer the query\n<Query>: {}\n<Document>: {}<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n\n"
)


def ids_of(text):
    return search.tokenizer().encode(text, add_special_tokens=False).ids


def margins(model, rows, true="yes", false="no"):
    last = np.stack([search.run(model, ids)[-1] for ids in rows])
    return last[:, IDS[true]] - (last[:, IDS[false]] if false else 0)


def check(ortune, model, expected, *flags, activation=sigmoid):
    results = ranked(ortune, model, QUERY, DOCUMENTS, *flags)
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose([each["logit"] for each in results], expected, atol=1e-4)
    np.testing.assert_allclose([each["score"] for each in results], activation(expected), atol=1e-4)
    return results


def pairs(template=templated, *more):
    return [ids_of(template(QUERY, document, *more)) for document in DOCUMENTS]


@pytest.fixture
def model(tmp_path):
    return search.causal_reranker(tmp_path / "model")


@pytest.mark.parametrize("past", [False, True])
def test_a_causal_model_answers_yes_or_no_after_its_template(ortune, tmp_path, past):
    model = search.causal_reranker(tmp_path / "model", past=past)
    for flags in ([], REWRITES):
        check(ortune, model, margins(model, pairs()), *flags)


@pytest.mark.parametrize("answers", [("1", "0"), ("a",)])
def test_the_model_may_name_other_answers(ortune, tmp_path, answers):
    model = search.causal_reranker(tmp_path / "model", answers=answers)
    check(ortune, model, margins(model, pairs(), *(*answers, None)[:2]))


def test_an_instruction_beats_the_models_prompt_which_beats_the_templates(ortune, model):
    prompts = {"prompts": {"query": "find code"}, "default_prompt_name": "query"}
    settings = {"model_type": "CrossEncoder"} | prompts
    graphs.write_json(model / "config_sentence_transformers.json", settings)
    check(ortune, model, margins(model, pairs(templated, "find code")))
    check(ortune, model, margins(model, pairs(templated, "be kind")), "--instruction", "be kind")


def test_truncation_keeps_the_end_of_the_template(ortune, model):
    end = ids_of("<|im_end|> answer:")
    rows = [ids[: min(48, len(ids)) - len(end)] + end for ids in pairs()]
    results = check(ortune, model, margins(model, rows), "--max-tokens", 48)
    assert [each["truncated"] for each in results] == [False, False, False, True]
    command = ["rerank", model, "--text", "a", "--query", "q " * 48, "--max-tokens", 48]
    assert "none for the document" in ortune.fails("invalid_input", *command)


def test_a_template_from_the_command_line(ortune, model):
    given = f"{{{{ {message('document')} }}}} / {{{{ {message('query')} }}}}?"
    rows = pairs("{1} / {0}?".format)
    check(ortune, model, margins(model, rows), "--pair-template", given)
    check(ortune, model, margins(model, pairs(QWEN3.format)), "--pair-template", "qwen3")
    command = ["rerank", model, "--text", "a", "--query", "q", "--pair-template"]
    for wrong in ("qwen", f"{{{{ {message('query')} }}}}", given + "{{ other }}"):
        assert "--pair-template" in ortune.fails("invalid_argument", *command, wrong)


def test_a_plain_export_has_a_template_only_if_it_is_qwen3(ortune, tmp_path):
    qwen3 = search.causal_reranker(tmp_path / "qwen3", template=None)
    expected = margins(qwen3, pairs(QWEN3.format))
    check(ortune, qwen3, expected)
    other = search.causal_reranker(tmp_path / "other", template=None, model_type="olmo")
    refusal = ortune.fails("invalid_model", "rerank", other, "--text", "a", "--query", "q")
    assert "--pair-template" in refusal
    check(ortune, other, expected, "--pair-template", "qwen3")


def test_a_template_with_more_of_jinja_is_refused(ortune, tmp_path):
    loop = "{% for each in messages %}{{ each.content }}{% endfor %}"
    model = search.causal_reranker(tmp_path / "model", template=loop)
    refusal = ortune.fails("unsupported", "rerank", model, "--text", "a", "--query", "q")
    assert "chat template" in refusal
    assert "--pair-template" in refusal


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_a_head_of_sentence_transformers_modules(ortune, tmp_path, pooling):
    model = search.encoder(tmp_path / "model")
    inner, last = graphs.normal(WIDTH, WIDTH) / 4, graphs.normal(1, WIDTH, seed=1)
    gain, shift, bias = *graphs.normal(2, WIDTH, seed=2), graphs.normal(1, seed=3)
    search.write_modules(model, "Transformer", "Pooling", "Dense", "LayerNorm", "Dense")
    graphs.write_json(model / "1_Pooling/config.json", {"pooling_mode": pooling})
    search.write_dense(model / "2_Dense", inner, activation="activation.Tanh")
    norm = {"norm.weight": gain, "norm.bias": shift}
    search.write_layer(model / "3_LayerNorm", {"dimension": WIDTH}, norm)
    search.write_dense(model / "4_Dense", last, bias, module_output_name="scores")
    settings = {"model_type": "CrossEncoder", "activation_fn": "torch.nn.modules.linear.Identity"}
    graphs.write_json(model / "config_sentence_transformers.json", settings)

    def score(document):
        states = search.run(model, search.tokenizer().encode(QUERY, document).ids)
        x = np.tanh(inner @ graphs.POOLING[pooling](states))
        return (last @ ((x - x.mean()) / np.sqrt(x.var() + 1e-5) * gain + shift) + bias).item()

    check(ortune, model, np.array([score(each) for each in DOCUMENTS]), activation=np.asarray)
    (model / "3_LayerNorm/model.safetensors").unlink()
    assert "`LayerNorm`" in ortune.fails("not_found", "rerank", model, "--text=a", "--query=q")
