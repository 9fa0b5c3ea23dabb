"""Sentence vectors from a static embedding model, through the model2vec library."""

import functools
import hashlib
import os
import re
from typing import Any

import numpy as np
import pyarrow as pa

from streamadj.errors import StreamadjError, missing_extra
from streamadj.limits import MAX_VECTOR
from streamadj.records.vectors import as_lists

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_TOKENS, _LONGEST = 512, 1 << 14
"""The tokens of a text that are encoded, and the characters in which they are looked for."""


class Encoder:
    """A loaded model. Its `digest` covers all that decides a text's vector: the weights and the tokeniser."""

    def __init__(self, model: Any) -> None:
        self._model = model
        digest = hashlib.sha256(f"{bool(model.normalize)} {model.tokenizer.get_vocab_size()}".encode())
        vocabulary = model.tokenizer.get_vocab()
        digest.update("\0".join(sorted(vocabulary, key=vocabulary.get)).encode())
        for array in (model.embedding, model.weights, model.token_mapping):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        self.digest = f"sha256:{digest.hexdigest()}"

    def add_vectors(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The batch with a column `vector`, which is null where there is no text or the model knows none of it."""
        texts = [(text or "")[:_LONGEST] for text in batch["text"].to_pylist()]
        numbers = self._model.encode(texts, max_length=_TOKENS) if texts else np.zeros((0, self._model.dim))
        known = numbers.any(axis=1)
        numbers = (numbers if known.all() else numbers[known]).astype(np.float32, copy=False)
        return batch.append_column("vector", as_lists(numbers.ravel(), known * self._model.dim))


def load(name: str, digest: str = "") -> Encoder:
    """The model in a folder, or of that name on the Hugging Face hub. With a `digest`, any other model is refused.

    Only safetensors and JSON are read, so loading runs no code. The hub is asked only if the model is not cached.
    """
    encoder = _load(located(name))
    if digest and encoder.digest != digest:
        raise StreamadjError(
            f"the encoder {name} is not the one that the model learned from, so its vectors would mislead the model. "
            f"Name a copy of that one, whose digest is {digest}, with --encoder"
        )
    return encoder


def located(name: str) -> str:
    """The name under which a model file records an encoder: a folder's full path, or a name on the hub."""
    return os.path.abspath(path) if os.path.isdir(path := os.path.expanduser(name)) else name


@functools.lru_cache(4)
def _load(name: str) -> Encoder:
    try:
        from model2vec import StaticModel
    except ImportError:
        raise missing_extra("an encoder", "encoder") from None
    if not (os.path.isdir(name) or _HUB_NAME.fullmatch(name)):
        raise StreamadjError(
            f"the encoder {name} is neither a folder nor a name on the Hugging Face hub, such as "
            "minishlab/potion-base-8M. If its folder has moved, name the new one with --encoder"
        )
    try:
        model = StaticModel.from_pretrained(name, force_download=False)
    except Exception as error:  # The hub, safetensors and the tokeniser share no kind of error.
        cause = str(error).strip().partition("\n")[0]
        raise StreamadjError(
            f"the encoder {name} cannot be loaded as a static model in model2vec's format ({cause}). "
            "For a transformer, write its vectors to a column and give --vector"
        ) from None
    if model.dim > MAX_VECTOR:
        raise StreamadjError(f"the encoder {name} gives {model.dim:,} numbers, and the limit is {MAX_VECTOR:,}")
    return Encoder(model)
