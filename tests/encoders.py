"""A tiny sentence encoder in ONNX, whose vectors are known."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The encoder knows that the words of a topic mean the same.
TOPICS = {
    "billing": ["refund", "invoice", "payment", "charge", "receipt", "bill"],
    "access": ["password", "login", "account", "locked", "username", "code"],
    "delivery": ["parcel", "courier", "shipment", "package", "tracking", "box"],
}
FILLERS = ["please", "help", "with", "my", "the", "today", "again", "about", "still", "thanks"]
WORDS = ["[UNK]", "[CLS]", *FILLERS, *(word for words in TOPICS.values() for word in words)]
WIDTH = 8
TABLE = np.random.default_rng(0).normal(0, 0.1, (len(WORDS), WIDTH)).astype(np.float32)
for axis, words in enumerate(TOPICS.values()):
    TABLE[[WORDS.index(word) for word in words], axis] += 2


def states_of(text):
    return TABLE[[1, *(WORDS.index(word) if word in WORDS else 0 for word in text.split())]]


def write_encoder(
    folder, graph="onnx/model.onnx", output="last_hidden_state", files=None, **saving
):
    """Any other `output` is the greatest of each column of the states."""
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])]
    shape = ["texts", "tokens", WIDTH]
    if output != "last_hidden_state":
        nodes.append(
            helper.make_node("ReduceMax", ["last_hidden_state"], [output], axes=[1], keepdims=0)
        )
        shape.remove("tokens")
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"])
        for name in ("input_ids", "attention_mask")
    ]
    outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, shape)]
    model = helper.make_model(
        helper.make_graph(
            nodes, "tiny", inputs, outputs, [numpy_helper.from_array(TABLE, "table")]
        ),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
    (folder / graph).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, str(folder / graph), **saving)
    for name, content in ({"tokenizer.json": _tokenizer()} | (files or {})).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def _tokenizer():
    first, text = {"SpecialToken": {"id": "[CLS]", "type_id": 0}}, {"id": "A", "type_id": 0}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": None,
        "decoder": None,
        "truncation": None,
        "padding": {
            "strategy": {"Fixed": 16},
            "direction": "Right",
            "pad_to_multiple_of": None,
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": "[UNK]",
        },
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [first, {"Sequence": text}],
            "pair": [first, {"Sequence": text}, {"Sequence": text | {"id": "B"}}],
            "special_tokens": {"[CLS]": {"id": "[CLS]", "ids": [1], "tokens": ["[CLS]"]}},
        },
        "model": {
            "type": "WordLevel",
            "vocab": {word: position for position, word in enumerate(WORDS)},
            "unk_token": "[UNK]",
        },
    }


def tickets(n_rows, seed, n_words=6):
    """Texts and their topics. Only the first `n_words` of each topic are used."""
    rng = np.random.default_rng(seed)
    topics = np.resize(list(TOPICS), n_rows)
    words = [[*rng.choice(FILLERS, 4), rng.choice(TOPICS[topic][:n_words])] for topic in topics]
    return [" ".join(rng.permutation(of_text)) for of_text in words], topics
