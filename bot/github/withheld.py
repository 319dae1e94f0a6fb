"""Says why a PR's job had no secrets, and how it can get them."""

from collections.abc import Sequence

from bot.core.words import listed
from bot.github.client.payloads import Pull


def why_withheld(pull: Pull | None, secrets: Sequence[str]) -> str:
    names = listed(secrets, 10)
    if pull and pull.is_from_a_fork:
        return (
            f"A fork gets no secrets, so this ran without {names}. If it needs them, "
            "a maintainer can push it to a branch of this repository."
        )
    if pull and pull.is_from_an_outsider:
        return (
            f"Dependabot gets only its own secrets. If this needs {names}, set each with "
            "`gh secret set NAME --app dependabot`, and rerun."
        )
    return f"This ran without the secrets {names}. `drpte doctor` tells why."
