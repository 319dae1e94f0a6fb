"""What ships with the models: the files beside them, and the backends that the app must link."""

import posixpath
from collections.abc import Callable, Iterator

from bot.core.compare.declarations import FindingKind, Heading
from bot.core.compare.matching.cases import replays_either_way
from bot.core.pte import Pte
from bot.core.report import Finding
from bot.core.run import Case, Companion, Gap, Run
from bot.core.words import in_full, named, size

# A model's table can be padded by this share, and can lack a few special tokens, as for images.
PADDING, SPARE_IDS = 0.02, 8

#: A file beside a model is new, changed or gone.
COMPANION_CHANGED = FindingKind("companion_changed", "{cases}", 270)
#: The shipped files need another backend.
BACKEND_LINKED = FindingKind("backend_linked", "The app must newly link {cases}", 255)
#: A tokenizer no longer fits the model beside it.
TOKENIZER_MISMATCH = FindingKind(
    "tokenizer_mismatch",
    "{cases}",
    101,
    Heading("Wrong Tokenizer", "it does not fit the model beside it", label="new-failures"),
)


def bundle_findings(base: Run, head: Run) -> Iterator[Finding]:
    before, after = _backends(base), _backends(head)
    for name in sorted(after.keys() - before.keys()) if _programs(base) else ():
        yield Finding(BACKEND_LINKED.name, name, "changed", detail=f"for {in_full(after[name])}")
    if base.companions is None or head.companions is None:
        return
    for path in sorted(base.companions.keys() | head.companions.keys()):
        old, new = base.companions.get(path), head.companions.get(path)
        if new and (words := _new_misfit(path, old, new, base, head)):
            yield Finding(TOKENIZER_MISMATCH.name, path, "regressed", detail=words)
        elif (old and old.digest) != (new and new.digest):
            yield Finding(COMPANION_CHANGED.name, path, "changed", detail=_change(old, new))


def missing_tokenizers(base: Run, head: Run) -> Iterator[Gap]:
    old, new = ([p for p, c in (run.companions or {}).items() if c.tokens] for run in (base, head))
    if head.companions is not None and len(new) < len(old):
        gone = in_full(sorted({*old} - {*new}))
        yield Gap("file_missing", f"The head has no readable tokenizer in place of {gone}.")


def _programs(run: Run, beside: str | None = None) -> list[Case]:
    files = [case for case in run.cases if case.is_file and case.pte and case.pte.methods]
    folder = posixpath.dirname(beside or "")
    return [case for case in files if beside is None or posixpath.dirname(case.test) == folder]


def _backends(run: Run) -> dict[str, list[str]]:
    users: dict[str, list[str]] = {}
    for case in _programs(run):
        for name in (case.pte and case.pte.delegate_calls) or ():
            users.setdefault(name, []).append(case.test)
    return users


def _change(old: Companion | None, new: Companion | None) -> str:
    if old and new:
        sizes = dict.fromkeys((size(old.size), size(new.size)))
        return f"its content changed, {' → '.join(sizes)}"
    return f"new, {size(new.size)}" if new else "gone"


def _new_misfit(path: str, old: Companion | None, new: Companion, base: Run, head: Run) -> str:
    if not new.tokens:
        return ""
    before, after = _programs(base, path), _programs(head, path)
    was, now = (_vocabularies(each, _table_rows) for each in (before, after))
    if old and not now and _fits(old, _vocabularies(before, _score_widths)):
        # An opaque delegate hides its table, but the base shows which output scores the tokens.
        was, now = (_vocabularies(each, _score_widths) for each in (before, after))
    if now and not _fits(new, now):
        nearest = min(now, key=lambda count: abs(count - (new.tokens or 0)))
        words = f"it has {new.tokens:,} tokens, and {named(now[nearest])} has {nearest:,}"
        is_old_news = old and (old.tokens, was.keys()) == (new.tokens, now.keys())
        return "" if is_old_news else words
    kept = [b.test for a in before for b in after if a.test == b.test and _has_same_weights(a, b)]
    words = _other_use(old, new) if old and old.tokens and after and len(kept) == len(after) else ""
    return words and f"{words}, and {in_full(kept)} has no new weights"


def _other_use(old: Companion, new: Companion) -> str:
    if old.vocabulary != new.vocabulary:
        return "its tokens have other ids"
    if not old.splitting or new.splitting in (None, old.splitting):
        return ""
    if not new.splitting:
        return "ExecuTorch no longer loads it"
    counts = f" ({old.sample_tokens:,} → {new.sample_tokens:,} tokens for a sample)"
    return "it splits text differently" + counts * (old.sample_tokens != new.sample_tokens)


def _fits(tokenizer: Companion, sizes: dict[int, str]) -> bool:
    return any(-SPARE_IDS <= count - (tokenizer.tokens or 0) <= PADDING * count for count in sizes)


def _has_same_weights(old: Case, new: Case) -> bool:
    seen = {each.same_weights for each in replays_either_way(old, new)} - {None}
    return seen == {True} or bool(old.pte and new.pte and old.pte.digest == new.pte.digest)


def _vocabularies(programs: list[Case], sizes: Callable[[Pte], list[int]]) -> dict[int, str]:
    return {count: case.test for case in programs if case.pte for count in sizes(case.pte)}


def _table_rows(pte: Pte) -> list[int]:
    """The rows of its largest embedding, or else the size that it declares."""
    rows = [each.shape[0] for each in pte.tensors or () if each.shape and "embedding" in each.user]
    declared = (pte.methods or {}).get("get_vocab_size")
    values = [slot.value for slot in (declared and declared.outputs) or ()]
    return [max(rows)] if rows else [int(each) for each in values if each.isdecimal()]


def _score_widths(pte: Pte) -> list[int]:
    return [
        s.shape[-1] for each in (pte.methods or {}).values() for s in each.outputs or () if s.shape
    ]
