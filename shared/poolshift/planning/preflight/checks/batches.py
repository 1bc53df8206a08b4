"""These checks say what a move in batches gives up, find what would stop one, and advise one for want of room."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from poolshift.model.api.finding import Finding, Severity, blocker, warning
from poolshift.model.kube.snapshot import NotPermittedError
from poolshift.planning.findings.shell import comment, script
from poolshift.planning.findings.wording import a_few, counted
from poolshift.planning.pools import autoscaler, batches
from poolshift.planning.pools.size_groups import groups_of
from poolshift.planning.preflight.checks.addresses import short_of_addresses
from poolshift.planning.preflight.checks.check import az_aks, check, moves_pods
from poolshift.planning.preflight.checks.quota import short_of_quota
from poolshift.planning.preflight.context import CheckContext, Swap

_SHORTAGES = ("quota", "address-space")


def _has_batches(ctx: CheckContext) -> bool:
    return moves_pods(ctx) and any(swap.batches for swap in ctx.swaps)


@check("in-batches", when=_has_batches)
def in_batches(ctx: CheckContext) -> Iterator[Finding]:
    for swap in ctx.swaps:
        if peaks := swap.peaks:
            rounds = counted(len(peaks), "batch")
            is_autoscaled = any(group.bounds for group in autoscaler.released(swap.live))
            message = (
                f"It goes in {rounds}, and with {swap.twin.name} has at most {counted(max(map(sum, peaks)), 'node')}."
                " Once a batch is deleted, a rollback depends on buying nodes back."
                + " Neither pool autoscales until the end."
                * is_autoscaled
            )
            fix = comment("A larger extraNodes takes less time. With 100%, the old nodes all stand until the end.")
            yield warning("in-batches", swap.live.ref, message, fix)


@check("extra-nodes", when=_has_batches, must_run=True)
def extra_nodes(ctx: CheckContext) -> Iterator[Finding]:
    for pool in (swap.live for swap in ctx.swaps if swap.batches):
        machines, nodes = ctx.machines.get()[pool.name], {node.name for node in ctx.snapshot.nodes_in([pool.name])}
        if nodes and nodes.isdisjoint(machines):
            message = f"AKS lists no machine under the name of a node such as {a_few(nodes)}, so none can be deleted."
            show = az_aks(ctx, "machine", "list", "--cluster-name", ctx.cluster_id.name, "--nodepool-name", pool.name)
            yield blocker("extra-nodes", pool.ref, message, script(show, comment("Give it extraNodes: 100%.")))


def with_extra_nodes_that_fit(ctx: CheckContext, findings: list[Finding]) -> list[Finding]:
    """Adds the largest `extraNodes` that fits to the fix of each finding about quota or addresses, if any fits."""
    short = [each for each in findings if each.code in _SHORTAGES and each.severity is Severity.BLOCKER]
    try:
        most = _largest_that_fits(ctx) if short else None
    except NotPermittedError:
        return findings
    advice = comment(f"Or replace the nodes in batches: the largest extraNodes that fits is {most}.")
    return [
        each.model_copy(update={"fix": script(each.fix, advice)}) if most and each in short else each
        for each in findings
    ]


def _largest_that_fits(ctx: CheckContext) -> str | None:
    """Returns a count for one pool, and for several a share, which suits pools of different sizes."""
    sizes = [swap.batches.source if swap.batches else swap.live.size for swap in ctx.swaps if _may_batch(swap)]
    options = [str(n) for n in range(1, sizes[0])] if len(sizes) == 1 else [f"{n}%" for n in range(1, 100)]

    def is_too_many(extra: str) -> bool:
        tried = replace(ctx, swaps=[_with(swap, extra) for swap in ctx.swaps])
        found: Sequence[Finding] = [*short_of_quota(tried), *short_of_addresses(tried)]
        return any(each.severity is Severity.BLOCKER for each in found)

    fitting = bisect_left(options, True, key=is_too_many) if sizes else 0
    return options[fitting - 1] if fitting else None


def _may_batch(swap: Swap) -> bool:
    return bool(swap.batches) or not (swap.is_built or len(groups_of(swap.live)) > 1)


def _with(swap: Swap, extra: str) -> Swap:
    if swap.batches:
        return replace(swap, batches=batches.renewed(swap.batches, swap.live, extra))
    return swap.in_batches(batches.planned(swap.live, swap.twin, extra) if _may_batch(swap) else None)
