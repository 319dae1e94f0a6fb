"""Whether the two sides made the very same bytes."""

from collections import Counter

from bot.core.attempts import BROKEN, recovers
from bot.core.report import Comparison, Pair
from bot.core.words import counted

SAME, DIFFERENT = "same", "different"
PROGRAM_SUFFIXES = (".pte", ".bpte", ".ptd")


def sameness_of(pair: Pair, comparison: Comparison) -> str:
    """SAME, DIFFERENT, or why the bytes were not compared. A digest covers the .ptd files too."""
    base, head = pair.base, pair.head
    if not (base and base.pte and head and head.pte):
        return "on one side only" if any(case and case.pte for case in (base, head)) else ""
    if head.carried_from or (base.carried_from and base.carried_from == comparison.head.tree):
        return "reused without being built again"
    if head.outcome in BROKEN and recovers(head):  # Its PTE is that of the rerun that worked.
        return "from a flaky test"
    if not (base.pte.digest and head.pte.digest):
        return "with no digest"
    return SAME if base.pte.digest == head.pte.digest else DIFFERENT


def sameness(comparison: Comparison) -> str:
    """A sentence, unless no bytes were compared. It names each PTE's reason for being left out."""
    counts = Counter(filter(None, (sameness_of(pair, comparison) for pair in comparison.pairs)))
    unread = comparison.base.unread.keys() | comparison.head.unread.keys()
    counts.update("that could not be read" for n in unread if n.lower().endswith(PROGRAM_SUFFIXES))
    same, different = counts.pop(SAME, 0), counts.pop(DIFFERENT, 0)
    if not (total := same + different):
        return ""
    ptes = counted(total, "compared PTE" if counts or comparison.report.gaps else "PTE")
    if different:
        words = f"{different:,} of {ptes} {'differs' if different == 1 else 'differ'}."
    else:
        words = f"{'The' if total == 1 else 'All'} {ptes} {'is' if total == 1 else 'are'}"
        words += " byte-identical."
    rest = ", ".join(f"{count:,} {why}" for why, count in counts.items())
    return f"{words} Not compared: {rest}." if rest else words
