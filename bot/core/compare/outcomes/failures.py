"""Describes failures, and tells which of them share a cause."""

import re

from bot.core.attempts import BROKEN, LOWERING_STAGES, signature
from bot.core.compare.declarations import Alike
from bot.core.ids import EXPORT_COMMAND
from bot.core.report import Finding, Pair
from bot.core.run import Case, Diagnosis, Stage
from bot.core.words import in_full, quote

# These follow whichever quantized op they surround.
COMPANION = re.compile(r"quantize_(?:per|affine)|choose_qparams|getitem")
# Cases that one fault breaks differ in their shapes and counts, but not in their error code.
# `signature` leaves the underscore before a node's number.
NUMBER = re.compile(r"(?<!0x:)\b\d+\b|_\b")
# Any such word can be a node's name. An op's name or a dtype has a dot or a colon in it.
BARE_WORD = re.compile(r"(?<![\w.])(?<!::)[a-z_]\w*\b(?!\.\w|::)")
IN_A_TEST = re.compile(r"(^|/)test")
MOST_SUSPECT_OPS = 3
STAGES: dict[Stage | None, str] = {
    "collect": "cannot be collected",
    "test": "error in the test",
    "export": "export failed",
    "quantize": "quantization failed",
    "lower": "lowering failed",
    "serialize": "serialization failed",
    "run": "failed to run",
    "compare": "output mismatch",
    "crash": "crashed",
    "timeout": "timed out",
    None: "failed",
}


def error_line(error: str) -> str:
    """The line that says what went wrong."""
    error = error.strip()
    if error.startswith("Traceback"):
        return error.rpartition("\n")[2][:400]
    return error[:400].partition("\n")[0]


def failure_words(case: Case) -> str:
    diagnosis = case.diagnosis or Diagnosis()
    words = _what_failed(case)
    if lines := diagnosis.runtime_message.splitlines():
        # The runtime names the check first, and the kernel last.
        said = (quote(line) for line in dict.fromkeys([lines[0], lines[-1]]))
        words += f", after the runtime printed {' and '.join(said)}"
    if case.stage == "compare":
        ops = [op for op in case.delegated or case.undelegated or {} if not COMPANION.search(op)]
        place = "delegated" if case.delegated else "in portable kernels"
        if 0 < len(ops) <= MOST_SUSPECT_OPS:
            words += f", with {', '.join(quote(op, 80) for op in ops)} {place}"
    return f"{words}, at {quote(diagnosis.location, 200)}" if diagnosis.location else words


def _what_failed(case: Case) -> str:
    if case.stage == "compare" and case.model:
        return f"{STAGES[case.stage]}: {quote(case.error.removeprefix('AssertionError: '))}"
    if case.stage == "compare" and case.max_error is not None:
        return f"{STAGES[case.stage]}, max error {case.max_error:.3g}"
    stage = "skipped" if case.outcome == "skipped" and not case.stage else STAGES[case.stage]
    stage = "failed" if case.test == EXPORT_COMMAND else stage
    line = quote(error_line(case.error))
    return f"{stage}: {line}" if line else stage


def shared_error(finding: Finding, pair: Pair) -> list[str]:
    head = pair.head
    if not head or head.outcome not in BROKEN:
        return [f"{finding.detail} {_why_not_run(pair)}"]
    error = f"compare {_suspect_ops(head)}" if head.stage == "compare" else cause_of(head)
    return [f"{head.outcome} {error} {NUMBER.sub('', finding.detail)}"]


def _why_not_run(pair: Pair) -> str:
    head = pair.head
    if not head or head.error or head.outcome != "no_kernel":
        return quote(error_line(head.error)) if head else ""
    # Upstream's reports do not name the kernel. An op that ran on the base is the less likely.
    portable, before = head.undelegated or {}, (pair.base and pair.base.undelegated) or {}
    ops = sorted(portable.keys() - before.keys() or portable)
    if len(ops) == 1:
        return f"that of {quote(ops[0], 100)}"
    suspects = f"that of one of {in_full(ops)}. " if ops else ""
    return f"{suspects}These results do not say which; `drpte run` does"


def _suspect_ops(case: Case) -> str:
    """Every mismatch has the same words, so only those with the same ops share a cause."""
    ops = sorted(op for op in case.delegated or case.undelegated or () if not COMPANION.search(op))
    return f"{case.max_error is None} {' '.join(ops) or case.test_id.function}"


def cause_of(case: Case) -> str:
    """The same words, such as "error: 0x12", can come from two faults."""
    diagnosis = case.diagnosis or Diagnosis()
    line, place = _gist(error_line(case.error)), diagnosis.location
    if case.stage in (*LOWERING_STAGES, "test") and place and not IN_A_TEST.search(place):
        # One line of the product raises one sentence, whichever nodes it names there.
        line = BARE_WORD.sub("?", line)
    else:  # Past lowering the place is the test's own line, which differs for every test.
        place = _gist(place) if case.stage in LOWERING_STAGES else ""
    return f"{case.stage} {line} {_gist(diagnosis.runtime_message)} {place}"


def _gist(text: str) -> str:
    return NUMBER.sub("", signature(text))


def _other_names(alike: Alike, shown: Case) -> str:
    """The words in which the other errors of a cause differ from the one that is shown."""
    heads = [pair.head for pair in alike.pairs if pair.head and pair.head.stage != "compare"]
    known, *rest = (BARE_WORD.findall(_gist(error_line(case.error))) for case in (shown, *heads))
    others = dict.fromkeys(word for words in rest for word in words if word not in known)
    return f". The others name {in_full(others)}" if others else ""


def describe_failures(alike: Alike) -> str:
    finding = alike.findings[0]
    pair = max(alike.pairs, key=lambda pair: (pair.head and pair.head.max_error) or 0)
    if not pair.head or pair.head.outcome not in BROKEN:
        return ": ".join(filter(None, (finding.detail, _why_not_run(pair))))
    words = failure_words(pair.head)
    if finding.kind == "changed_failure" and pair.base:
        words += f" (on the base, {failure_words(pair.base)})"
    elif finding.detail:
        words += f" ({finding.detail})"
    return words + _other_names(alike, pair.head)
