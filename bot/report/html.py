"""The full report: one HTML file that needs no network."""

import base64
import hashlib
import re
from importlib.resources import files

import msgspec
from markupsafe import Markup, escape
from msgspec.structs import replace

from bot.core.advice import advice_on
from bot.core.compare.shifts import kernels_inside
from bot.core.pte import Pte, Slot, Weight
from bot.core.report import Comparison, Pair
from bot.core.run import Case
from bot.core.weights import by_dtype, by_layer, duplicates, name_of_weight, paired, type_of_weight
from bot.core.words import plain
from bot.report import headline
from bot.report.causes import Cause, causes, is_shipped
from bot.report.rows import flow_of, severity_of
from bot.report.templates import render

STYLES = ("page.css", "cases.css")
SCRIPTS = ("elements.js", "bytes.js", "weights.js", "detail.js", "cases.js")
MOST_CAUSES, MOST_TENSORS = 200, 500
QUOTED = re.compile("`([^`]+)`")


def render_html(comparison: Comparison) -> str:
    ranked = causes(comparison)
    style, script = _inlined(STYLES), _inlined(SCRIPTS)
    return render(
        "html/report.html.j2",
        report=comparison.report,
        headline=headline.headline(comparison, ranked),
        provenance=headline.provenance(comparison, None),
        limits=list(headline.limits(comparison)),
        causes=ranked[:MOST_CAUSES],
        causes_left_out=len(ranked[MOST_CAUSES:]),
        binaries=[f for f in comparison.report.findings if f.kind.startswith("binary_")],
        sentence=_sentence,
        policy=_content_security_policy(style, script),
        style=Markup(style),
        script=Markup(script),
        data=Markup(_cases_json(comparison, ranked[:MOST_CAUSES])),
    )


def _sentence(text: str) -> Markup:
    """Escapes a sentence, and sets the names that it marks with backticks as code."""
    return Markup(QUOTED.sub(r"<code>\1</code>", str(escape(plain(text)))))


def _inlined(names: tuple[str, ...]) -> str:
    folder = files("bot.templates") / "html"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _content_security_policy(style: str, script: str) -> str:
    """Allows only this style and script. Forbids requests, and markup built from strings."""
    return (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _cases_json(comparison: Comparison, ranked: list[Cause]) -> str:
    """The cases as JSON, from which the script draws only those in view."""
    # By identity, since a removed case and an added one can have one id.
    position = {id(pair): at for at, pair in enumerate(comparison.pairs)}
    data = {
        "pairs": [_pair_data(pair) for pair in comparison.pairs],
        "causes": [[position[id(p)] for p in cause.pairs if p.base or p.head] for cause in ranked],
        "caveats": comparison.report.caveats,
    }
    # Only a "<" can end a script element or change how it is parsed.
    return msgspec.json.encode(data).replace(b"<", rb"\u003c").decode()


def _pair_data(pair: Pair) -> tuple[object, ...]:
    base, head = _trimmed(pair.base), _trimmed(pair.head)
    findings = [replace(finding, case="", flow="") for finding in pair.findings]
    head_or_same = "same" if base == head else head
    return pair.id, flow_of(pair), severity_of(pair), findings, base, head_or_same, _model(pair)


def _model(pair: Pair) -> dict[str, object] | None:
    """Weights, signatures and advice. An unchanged test has none, to keep the page small."""
    old, new = (case.pte if case else None for case in (pair.base, pair.head))
    if not (pair.findings or is_shipped(pair)) or not (new and new.tensors is not None):
        return None
    sides = [pte.tensors if pte else None for pte in (old, new)]
    pairs = paired(sides[0] or (), new.tensors)
    copies = {id(each) for group in duplicates(new.tensors) for each in group[1:]}
    return {
        "dtypes": [None if each is None else by_dtype(each) for each in sides],
        "layers": [None if each is None else by_layer(each) for each in sides],
        "tensors": [
            (name_of_weight(each.latest), id(each.new) in copies, *map(_weight, each))
            for each in pairs[:MOST_TENSORS]
        ],
        "left_out": len(pairs[MOST_TENSORS:]),
        "advice": [each.sentence for each in advice_on(new)],
        "signatures": [_signatures(pte) if pte else None for pte in (old, new)],
    }


def _weight(weight: Weight | None) -> tuple[str, int] | None:
    return (type_of_weight(weight), weight.size) if weight else None


def _signatures(pte: Pte) -> list[str]:
    def words(slots: tuple[Slot, ...] | None) -> str:
        return ", ".join(f"{slot.name}: {slot.words}".removeprefix(": ") for slot in slots or ())

    methods = ((n, m) for n, m in (pte.methods or {}).items() if m.inputs is not None)
    lines = [f"{name}({words(each.inputs)}) → {words(each.outputs)}" for name, each in methods]
    return lines + [f"needs {name}" for name in pte.data_files or ()]


def _trimmed(case: Case | None) -> Case | None:
    """A case without what the page never shows, which is most of its bytes."""
    if case is None:
        return None
    return replace(
        case,
        test="",
        fingerprint="",
        pte=case.pte and replace(case.pte, digest="", methods=None, tensors=None),
        delegate_kernels=kernels_inside(case),
        trace=(),
        source_ops={},
        seconds=0.0,
    )
