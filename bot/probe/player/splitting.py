"""Runs a shipped tokenizer as an app does, since equal ids can still split text differently."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from ..protocol import Fields

SAMPLE = (
    "The quick brown fox didn't jump. It's 9:41 on 2024-03-05, and costs $1,234.56!\n\n"
    "\tdef main(x):  return {'a': [x ** 2]}\r\n Crème brûlée, Straße, ﬁve, 東京, Привет 🙂 "
)


def splitting_of(path: str) -> Fields:
    """Fields of a Companion, from a sample and from every learned token."""
    from pytorch_tokenizers import CppHFTokenizer, CppSPTokenizer

    tokenizer = CppHFTokenizer() if path.lower().endswith(".json") else CppSPTokenizer()
    tokenizer.load(path)
    decode = partial(tokenizer.decode, skip_special_tokens=True)
    # Each token is doubled, since a word that is one token is looked up and not merged.
    texts = [SAMPLE, *(2 * text for text in _each(decode, range(tokenizer.vocab_size())) if text)]
    ids = list(_each(partial(tokenizer.encode, bos=1), texts))
    digest = hashlib.sha256(repr(ids).encode()).hexdigest()[:16]
    return {"splitting": digest, "sample_tokens": len(ids[0] or ())}


def _each(convert: Callable[[Any], Any], values: Iterable[Any]) -> Iterator[Any]:
    """Not every id is a text, and not every text has ids."""
    for value in values:
        try:
            yield convert(value)
        except (UnicodeDecodeError, RuntimeError):
            yield None
