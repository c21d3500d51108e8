"""What a model's files say beside its pooling is obeyed, or refused by name."""

import json

import numpy as np
import onnx
import pytest

from support import graphs, tokenizer_settings

TEXTS = ["a b c d e f g h", "i"]
MODEL, TRANSFORMER = "config_sentence_transformers.json", "sentence_bert_config.json"
TOKENIZER = "tokenizer_config.json"


def embed(ortune, model, *flags, texts=TEXTS):
    return ortune.json("embed", model, *(f"--text={text}" for text in texts), *flags)


def hidden_states(model, ids):
    feed = {"input_ids": np.array([ids]), "attention_mask": np.ones((1, len(ids)), np.int64)}
    return graphs.run_reference(model / "onnx/model.onnx", feed)["last_hidden_state"][0]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def append_node(file, output, op, **attributes):
    model = onnx.load(file)
    (last,) = (each for each in model.graph.node if output in each.output)
    last.output[0] = "before"
    model.graph.node.append(graphs.node(op, ["before"], [output], **attributes))
    onnx.save(model, file)


@pytest.mark.parametrize("name", tokenizer_settings.CASES)
def test_tokenizer_settings(ortune, encoder, name):
    text, ids = tokenizer_settings.write(encoder, name)
    result = embed(ortune, encoder, "--max-tokens", tokenizer_settings.LIMIT, texts=[text])
    assert result["tokens"] == len(ids)
    expected = unit(hidden_states(encoder, ids).mean(axis=0))
    np.testing.assert_allclose(result["embeddings"][0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "flags", "length"),
    [
        ({"tokenizer_args": {"model_max_length": 5}}, [], 5),
        ({"processing_kwargs": {"text": {"max_length": 4}}, "query_length": 6}, ["--as=query"], 4),
        ({"query_length": 6, "document_length": 9}, ["--as=query"], 6),
        ({"query_length": 6, "document_length": 9}, ["--as=document"], 9),
        ({"query_length": 6, "document_length": 9}, [], 7),
        ({"query_length": 6}, ["--as=query", "--max-tokens=8"], 8),
    ],
)
def test_lengths(ortune, encoder, settings, flags, length):
    graphs.write_json(encoder / TRANSFORMER, {"max_seq_length": 7} | settings)
    result = embed(ortune, encoder, *flags)
    expected = graphs.embed_reference(encoder, TEXTS, length)
    np.testing.assert_allclose(result["embeddings"], expected, atol=1e-5)
    assert result["fingerprint"] == embed(ortune, encoder, "--max-tokens", length)["fingerprint"]


def test_the_oldest_name_of_the_transformer_s_file(ortune, encoder):
    (encoder / TRANSFORMER).unlink()
    graphs.write_json(encoder / "sentence_roberta_config.json", {"max_seq_length": 6})
    assert embed(ortune, encoder)["max_tokens"] == 6


def test_a_text_is_not_cut_at_a_length_that_nothing_declares(ortune, encoder):
    (encoder / TRANSFORMER).unlink()
    assert embed(ortune, encoder, texts=["a " * 510])["truncated"] == 0
    assert "--max-tokens" in ortune.fails("invalid_input", "embed", encoder, "--text", "a " * 511)


def test_truncation_can_be_refused(ortune, encoder, tmp_path):
    flags = ["--text=a", "--text=a b c d e", "--max-tokens=6", "--no-truncate"]
    assert "text 2 has over 6" in ortune.fails("invalid_input", "embed", encoder, *flags)
    ranker = graphs.cross_encoder(tmp_path / "ranker")
    assert "document 2" in ortune.fails("invalid_input", "rerank", ranker, "--query=q", *flags)


def test_declared_dimensions(ortune, encoder):
    whole = embed(ortune, encoder)
    graphs.write_json(encoder / MODEL, {"truncate_dim": 4})
    for flags, count in (([], 4), (["--dimensions", 9], 9)):
        result = embed(ortune, encoder, *flags)
        expected = unit(np.array(whole["embeddings"])[:, :count])
        np.testing.assert_allclose(result["embeddings"], expected, atol=1e-5)
        assert result["fingerprint"] != whole["fingerprint"]
    graphs.write_json(encoder / MODEL, {"truncate_dim": 99})
    assert embed(ortune, encoder)["fingerprint"] == whole["fingerprint"]


@pytest.mark.parametrize("normalizes", [True, False])
def test_a_shortened_vector_has_unit_length_when_the_whole_one_has(ortune, tmp_path, normalizes):
    model = graphs.encoder(tmp_path / "pooled", pooled=True)
    if normalizes:
        append_node(model / "onnx/model.onnx", "sentence_embedding", "LpNormalization")
    first = np.array(embed(ortune, model)["embeddings"])[:, :4]
    result = embed(ortune, model, "--dimensions", 4)
    np.testing.assert_allclose(
        result["embeddings"], unit(first) if normalizes else first, atol=1e-5
    )
    assert result["normalize"] == normalizes


@pytest.mark.parametrize("pooled", [True, False])
@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_a_prompt_that_is_left_out_of_pooling(ortune, tmp_path, pooling, pooled):
    model = graphs.declare(graphs.encoder(tmp_path / "model", pooled=pooled))
    settings = {"pooling_mode": pooling, "include_prompt": False}
    graphs.write_json(model / "1_Pooling/config.json", settings)
    expected = graphs.POOLING[pooling](hidden_states(model, [2, 4, 5, 6, 3])[2:])
    result = embed(ortune, model, "--prompt=a ", texts=["b c"])
    np.testing.assert_allclose(result["embeddings"][0], expected, atol=1e-5)


def test_prompts_by_name(ortune, encoder):
    prompts = {"query": "q ", "document": "", "code": "c ", "none": None}
    graphs.write_json(encoder / MODEL, {"prompts": prompts, "default_prompt_name": "query"})
    cases = {
        "": "q ",
        "--as=document": None,
        "--prompt-name=code": "c ",
        "--prompt-name=none": None,
    }
    for flag, prompt in cases.items():
        result = embed(ortune, encoder, *flag.split())
        expected = graphs.embed_reference(encoder, [(prompt or "") + text for text in TEXTS], 512)
        np.testing.assert_allclose(result["embeddings"], expected, atol=1e-5)
    command = ["embed", encoder, "--text=a", "--prompt-name=nope"]
    assert "`code`, `document`, `none`, `query`" in ortune.fails("invalid_argument", *command)
    assert "both" in ortune.fails("invalid_argument", *command, "--prompt=x")


def test_the_fingerprint_stays_with_the_vectors(ortune, encoder):
    before = embed(ortune, encoder)["fingerprint"]
    harmless = {"tokenizer_class": "BertTokenizer", "cls_token": "[CLS]", "padding_side": "left"}
    graphs.write_json(encoder / TOKENIZER, harmless | {"chat_template": "{{ messages }}"})
    graphs.write_json(encoder / MODEL, {"similarity_fn_name": "dot", "prompts": {"query": "q"}})
    graphs.declare(encoder, "mean_tokens", 512, ("Transformer", "Pooling", "Dropout", "Normalize"))
    flags = ["--dimensions", graphs.WIDTH, "--force-batching", "--no-truncate"]
    assert embed(ortune, encoder, *flags)["fingerprint"] == before
    graphs.write_json(encoder / TOKENIZER, {"truncation_side": "left"})
    assert embed(ortune, encoder)["fingerprint"] != before


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        (MODEL, {"document_prefix": "[D] "}, "document_prefix"),
        (MODEL, {"model_type": "SparseEncoder"}, "SparseEncoder"),
        (MODEL, {"truncate_dim": 0}, "truncate_dim"),
        (TRANSFORMER, {"query_expansion": {"length": 32}}, "query_expansion"),
        (TRANSFORMER, {"modality_config": {"text": {}, "message": {}}}, "chat template"),
        (TRANSFORMER, {"transformer_task": "fill-mask"}, "fill-mask"),
        (TRANSFORMER, {"modality_config": {"text": {"method_output_name": "x"}}}, "output_name"),
        (TRANSFORMER, {"processing_kwargs": {"text": {"add_special_tokens": False}}}, "special"),
        (TRANSFORMER, {"processing_kwargs": {"common": {"truncation": False}}}, "truncation"),
        (TRANSFORMER, {"config_args": {"num_hidden_layers": 2}}, "num_hidden_layers"),
        ("1_Pooling/config.json", {"pooling_mode": "mean", "scale": 2}, "scale"),
        ("1_Pooling/config.json", {"pooling_mode": ["mean", "max"]}, "mean+max"),
        ("2_Normalize/config.json", {"module_input_name": "token_embeddings"}, "input_name"),
        ("modules.json", [{"type": "custom_st.Transformer", "path": ""}], "custom_st"),
        ("modules.json", [{"type": "sentence_transformers.models.Router"}], "Router"),
        (TOKENIZER, {"auto_map": {"AutoTokenizer": ["a.B", None]}}, "auto_map"),
        (TOKENIZER, {"tokenizer_class": "RoFormerTokenizer"}, "RoFormer"),
        (TOKENIZER, {"tokenizer_class": "T5Tokenizer", "add_prefix_space": True}, "prefix_space"),
    ],
)
def test_what_cannot_be_followed_is_named(ortune, encoder, file, content, named):
    graphs.write_json(encoder / file, content)
    assert named in ortune.fails("unsupported", "embed", encoder, "--text=a")


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (MODEL, {"default_prompt_name": "absent"}),
        (MODEL, {"prompts": {"query": 1}}),
        (TRANSFORMER, [1]),
        (TRANSFORMER, {"tokenizer_args": 1}),
        (TOKENIZER, [1]),
        (TOKENIZER, {"added_tokens_decoder": {"1": 1}}),
        (TOKENIZER, {"tokenizer_class": "LlamaTokenizer", "add_eos_token": "yes"}),
    ],
)
def test_malformed_settings_name_their_file(ortune, encoder, file, content):
    graphs.write_json(encoder / file, content)
    assert file in ortune.fails("invalid_model", "embed", encoder, "--text=a")


def test_tuning_gates_the_prompt_and_the_dimensions(ortune, encoder, tmp_path):
    """Only the letter of the prompt makes a candidate's answer NaN."""
    texts = graphs.write_texts(tmp_path / "texts.jsonl", TEXTS)
    tune = ["tune", encoder, "--inputs", texts, "--budget=3s", "--threads=1", "--dimensions=4"]
    model = onnx.load(encoder / "onnx/model.onnx")
    table = onnx.numpy_helper.to_array(model.graph.initializer[0]).copy()
    table[29], table[:, 4:] = np.nan, np.nan
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, encoder / "onnx/model.onnx")
    assert "NaN" in json.dumps(ortune.json(*tune, "--prompt=z ", status=1))
    ortune(*tune, "--prompt=y ")
    assert embed(ortune, encoder, "--dimensions=4", "--threads=1")["plan"]
    assert not embed(ortune, encoder, "--dimensions=3", "--threads=1")["plan"]


class TestCrossEncoders:
    @pytest.fixture
    def model(self, tmp_path):
        return graphs.cross_encoder(tmp_path / "model")

    @staticmethod
    def rank(ortune, model, query="q"):
        result = ortune.json("rerank", model, "--query", query, "--text=a b")
        return result["results"][0] | {"fingerprint": result["fingerprint"]}

    def test_a_prompt_and_an_activation(self, ortune, model):
        plain = self.rank(ortune, model, "p q")
        settings = {"prompts": {"own": "p "}, "default_prompt_name": "own"}
        graphs.write_json(model / MODEL, settings | {"activation_fn": "torch.nn.Tanh"})
        result = self.rank(ortune, model)
        assert result["score"] == pytest.approx(np.tanh(plain["logit"]), abs=1e-5)
        assert result["fingerprint"] != plain["fingerprint"]
        graphs.write_json(model / MODEL, {"activation_fn": "torch.nn.Softplus"})
        assert "Softplus" in ortune.fails("unsupported", "rerank", model, "--query=q", "--text=a")

    def test_a_sigmoid_in_the_graph_is_not_repeated(self, ortune, model):
        expected = self.rank(ortune, model)
        append_node(model / "model.onnx", "logits", "Sigmoid")
        result = self.rank(ortune, model)
        assert result["score"] == pytest.approx(expected["score"], abs=1e-5)
        assert result["logit"] == pytest.approx(expected["logit"], abs=1e-2)

    def test_token_types_that_the_tokenizer_does_not_give(self, ortune, model):
        graphs.write_json(model / TOKENIZER, {"model_input_names": ["input_ids", "attention_mask"]})
        ids = np.array([[2, 20, 3, 4, 5, 3]])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        expected = graphs.run_reference(model / "model.onnx", feed)["logits"].item()
        assert self.rank(ortune, model)["logit"] == pytest.approx(expected, abs=1e-5)

    def test_the_files_of_an_embedding_model_are_left_aside(self, ortune, model):
        expected = self.rank(ortune, model)
        assert self.rank(ortune, graphs.declare(model, max_tokens=5)) == expected

    def test_a_chat_template_is_refused(self, ortune, model):
        (model / "chat_template.jinja").write_text("{{ messages }}")
        assert "chat" in ortune.fails("unsupported", "rerank", model, "--query=q", "--text=a")
