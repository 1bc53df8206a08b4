"""A run waits for a secret setting that its policy names. The lack of one says nothing about the twin."""

from collections.abc import Iterable, Mapping

from poolshift.engine.ports import Ports
from poolshift.engine.reconcile.context import StepContext
from poolshift.model.api.finding import Finding, blocker
from poolshift.planning.findings.shell import comment

_FIX = comment("Set it in the app, through the Terraform variable `secrets`. For --local, export it.")


def missing(ports: Ports, settings: Iterable[str]) -> list[Finding]:
    """Returns a blocker for each of the settings that cannot be sent. No waiver applies, as the policy asks for it."""
    return [
        blocker("secret-missing", f"Setting/{name}", f"The policy takes a header from it, but it {fault}.", _FIX)
        for name in sorted({*settings})
        if (fault := ports.secrets.fault(name))
    ]


def can_send(ctx: StepContext, headers: Mapping[str, str]) -> bool:
    return not missing(ctx.ports, headers.values())
