"""Reads which token has which id from a tokenizer's file, with no tokenizer library."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from bot.core.digests import digest_of

TOKENIZER = re.compile(r"tokenizer.*\.(json|model)$|^spiece\.model$|\.tiktoken$", re.IGNORECASE)
RANKED_TOKEN = re.compile(rb"([A-Za-z0-9+/=]+) (\d{1,9})\s*")
PIECE = 0x0A  # the protobuf tag of a SentencePiece model's pieces, and of a piece's text


class AddedToken(msgspec.Struct):
    id: int


class Vocabulary(msgspec.Struct):
    vocab: dict[str, int] | list[tuple[str, float]]


class TokenizerJson(msgspec.Struct):
    model: Vocabulary
    added_tokens: list[AddedToken] = []


def read_tokenizer(path: Path) -> tuple[int, str] | None:
    """How many ids it has, and a digest of its tokens in order. None if it is no tokenizer."""
    if not TOKENIZER.search(path.name):
        return None
    content, added = path.read_bytes(), []
    with contextlib.suppress(ValueError, IndexError, RecursionError):
        ids: dict[int, object]
        if content.lstrip().startswith(b"{"):
            file = msgspec.json.decode(content, type=TokenizerJson)
            vocab, added = file.model.vocab, [each.id for each in file.added_tokens]
            if isinstance(vocab, dict):
                ids = {number: token for token, number in vocab.items()}
            else:
                ids = {number: token for number, (token, _) in enumerate(vocab)}
        elif RANKED_TOKEN.match(content):
            ids = {int(number): token for token, number in RANKED_TOKEN.findall(content)}
        else:
            ids = dict(enumerate(text for each in _pieces(content) for text in _pieces(each)))
        # A team may name a reserved token, and the model is none the worse.
        learned = [str(ids[number]) for number in sorted(ids.keys() - set(added))]
        if 0 < (count := max([*ids, *added]) + 1) < 2**32:
            return count, digest_of(learned)
    return None


def _pieces(message: bytes) -> Iterator[bytes]:
    """The first field of a protobuf message, as often as the message starts with it."""
    at = 0
    while at < len(message) and message[at] == PIECE:
        size = shift = 0
        while message[at := at + 1] & 0x80:
            size, shift = size | (message[at] & 0x7F) << shift, shift + 7
        size |= message[at] << shift
        yield message[at + 1 : (at := at + 1 + size)]
