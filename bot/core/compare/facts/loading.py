"""Whether the runtime that the app ships can load a file."""

from collections.abc import Iterator

from bot.core.compare.declarations import Fact, FindingKind, Heading
from bot.core.linking import backends_to_link, kernels_to_link
from bot.core.report import Finding
from bot.core.run import Case, Run
from bot.core.settings import AppRuntime
from bot.core.words import in_full, named, quote

_NOUN = "Model Will Not Load|Models Will Not Load"
_REFUSED = Heading(_NOUN, "in the runtime that the app ships", label="new-failures")
#: The runtime that the app ships cannot load an exported file.
WILL_NOT_LOAD = FindingKind("will_not_load", "The app cannot load {cases}", 15, _REFUSED)
LOADING = Fact("loading", "whether the app's release loads it", shown_with="will_not_load")


class Loading:
    def __init__(self, runtime: AppRuntime, base: Run, head: Run) -> None:
        self._runtime, self._base, self._head = runtime, base, head
        self.already_refused: list[Case] = []

    def check(self, base: Case | None, head: Case) -> Iterator[Finding]:
        lacking, words = self._obstacles(head, self._head)
        if not words:
            return
        is_unchanged = base and base.pte and head.pte and base.pte.digest == head.pte.digest
        if base and is_unchanged and self._obstacles(base, self._base)[1] == words:
            self.already_refused.append(head)
        else:
            yield WILL_NOT_LOAD.of(head, detail="; ".join(words), ops=dict.fromkeys(lacking, 1))

    def unchecked(self, files: list[Case]) -> Iterator[str]:
        """The settings that this Run holds no answer for."""
        runtime = self._runtime
        programs = [c for c in files if c.pte and c.pte.methods and c.outcome != "failed"]
        if programs and isinstance(runtime.kernels, str) and self._head.app_kernels is None:
            yield f"the kernels in {named(runtime.kernels)}"
        tried = (c.release_refusal is not None or "loading" in c.unavailable for c in programs)
        if programs and runtime.executorch and not any(tried):
            yield f"executorch {named(runtime.executorch)}"

    def _obstacles(self, case: Case, run: Run) -> tuple[list[str], list[str]]:
        runtime, programs = self._runtime, [case.pte] if case.pte else []
        kernels = run.app_kernels if isinstance(runtime.kernels, str) else runtime.kernels
        lacking = [k for k in kernels_to_link(programs) if kernels is not None and k not in kernels]
        lacking += [name for name in backends_to_link(programs) if not runtime.links_backend(name)]
        words = [f"it does not link {in_full(lacking)}"] if lacking else []
        if case.release_refusal:
            release = f"executorch {named(runtime.executorch)}" if runtime.executorch else "it"
            lacking.append(release)
            words.append(f"{release} says {quote(case.release_refusal, 300)}")
        return lacking, words
