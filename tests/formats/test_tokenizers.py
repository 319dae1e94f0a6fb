"""Reads the files that the real tokenizer libraries write."""

import base64
import json

import pytest

from bot.formats.tokenizers import read_tokenizer

pytestmark = pytest.mark.suite

BYTES = {"type": "ByteLevel", "add_prefix_space": False}


def test_each_format(tmp_path):
    import sentencepiece
    from tokenizers import Tokenizer, models

    file = tmp_path / "tokenizer.json"
    for model in (models.BPE({"a": 0, "b": 1}, []), models.Unigram([("a", 0.0), ("b", -1.0)], 0)):
        Tokenizer(model).save(str(file))
        count, digest = read_tokenizer(file)
        file.write_text(json.dumps(json.loads(file.read_text()) | {"added_tokens": [{"id": 4}]}))
        assert (count, read_tokenizer(file)) == (2, (5, digest))

    file = tmp_path / "tokenizer.model"
    with file.open("wb") as writer:
        text = iter(["the quick brown fox jumps over the lazy dog"])
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=text,
            model_writer=writer,
            vocab_size=31,
            user_defined_symbols="x" * 200,
        )
    assert read_tokenizer(file)[0] == 31

    def ranked(*tokens):
        lines = (b"%b %d\r\n" % (base64.b64encode(each), n) for n, each in enumerate(tokens))
        file.write_bytes(b"".join(lines))
        return read_tokenizer(file)

    assert ranked(b"a", b"b")[0] == 2
    assert ranked(b"a", b"b")[1] != ranked(b"b", b"a")[1]


@pytest.mark.parametrize("content", [b"", b"{}", b'{"model": {"vocab": {}}}', b"\n\xff", b"{\xff"])
def test_what_is_no_tokenizer(tmp_path, content):
    (tmp_path / "tokenizer.json").write_bytes(content)
    assert read_tokenizer(tmp_path / "tokenizer.json") is None


def test_what_a_tokenizer_does_counts_and_not_how_it_is_saved(tmp_path):
    import sentencepiece

    from bot.probe.player.splitting import splitting_of

    def saved(merges=("t h",), **parts):
        model = {"type": "BPE", "vocab": {"t": 0, "h": 1, "th": 2}, "merges": merges}
        content = {"model": model, "added_tokens": [], "pre_tokenizer": BYTES, **parts}
        (file := tmp_path / "tokenizer.json").write_text(json.dumps(content))
        return splitting_of(str(file))

    special = {"id": 3, "content": "<tool>", "special": True}
    assert saved() == saved([["t", "h"]]) == saved(added_tokens=[special])
    assert saved() != saved([])
    assert saved() != saved(normalizer={"type": "Prepend", "prepend": "t"})

    def trained(**options):
        with (file := tmp_path / "tokenizer.model").open("wb") as writer:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(["the fox"]), model_writer=writer, vocab_size=10, **options
            )
        return splitting_of(str(file))

    assert trained() == trained() != trained(normalization_rule_name="nfkc_cf")
