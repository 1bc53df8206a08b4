"""This module writes the fence and poolshift's other marks to nodes, and takes them off."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TypeVar

from poolshift.engine.errors import AdmissionDeniedError, TemporaryError
from poolshift.engine.reconcile.context import StepContext
from poolshift.model.api.finding import blocker
from poolshift.model.azure.marks import FENCE_TAINT
from poolshift.model.azure.names import pool_ref
from poolshift.model.kube import kinds
from poolshift.model.kube.meta import Resource
from poolshift.model.kube.node import Node
from poolshift.model.kube.snapshot import Snapshot
from poolshift.planning.findings.shell import comment, kubectl, script
from poolshift.planning.pools import claims, fence

_ATTEMPTS = 5
_MOST_FENCINGS = 3
BATCH = 64
"""Calls to the API server between two checks of the lease."""

T = TypeVar("T")


def batched(calls: Sequence[T]) -> Iterator[Sequence[T]]:
    return (calls[start : start + BATCH] for start in range(0, len(calls), BATCH))


class FenceRemovedError(Exception):
    """Something takes the fence off a node as often as poolshift puts it on."""

    def __init__(self, node: Node) -> None:
        message = f"Something has taken poolshift's fence off {node.name} {_MOST_FENCINGS} times in a row."
        super().__init__(message)
        fix = script(
            kubectl("get", "node", node.name, "--show-managed-fields", "-o", "yaml"),
            comment(
                f"The audit log or the latest manager of spec names it. Have it leave {FENCE_TAINT} and cordons alone."
            ),
        )
        self.finding = blocker("fence-removed", pool_ref(str(node.pool)), message, fix)


def mark_nodes(
    ctx: StepContext,
    pools: Collection[str],
    mark: Callable[[Node], Node],
    then_list: Collection[kinds.Kind[Resource]] = (),
) -> Snapshot:
    """Marks every node of the pools, and returns a snapshot that was begun after the last one was marked."""
    marker = Marker(ctx)
    for _ in range(_ATTEMPTS):
        snapshot = ctx.kube.snapshot([kinds.NODES])
        changes = fence.changes(snapshot.nodes_in(pools), mark)
        if not changes and then_list:
            snapshot = ctx.kube.snapshot({kinds.NODES, *then_list})
            changes = fence.changes(snapshot.nodes_in(pools), mark)
        if not changes:
            return snapshot
        ctx.before_change()
        marker.write(changes)
    raise TemporaryError("The nodes keep changing while they are being marked.")


class Marker:
    """It writes marks to nodes. Where taints are denied it cordons, and it gives up on a fence that will not stay."""

    def __init__(self, ctx: StepContext) -> None:
        self._ctx = ctx
        self._fenced: Counter[str] = Counter()
        self._may_taint = True

    def write(self, changes: Sequence[tuple[Node, Node]]) -> None:
        """Writes the changes. A node that has changed meanwhile is passed over, and found again by the next look."""
        for seen, wanted in changes:
            if self._fenced[seen.uid] >= _MOST_FENCINGS and fence.adds_taints(seen, wanted):
                raise FenceRemovedError(seen)
        for batch in batched(changes):
            written = zip(batch, self._send(batch), strict=True)
            if any(claims.is_leaving(wanted) for _, wanted in batch):
                self._ctx.claimant.look_again()
            self._fenced.update(each[0].uid for each, is_written in written if is_written and fence.adds_taints(*each))

    def _send(self, batch: Sequence[tuple[Node, Node]]) -> list[bool]:
        self._ctx.confirm_control()
        if not self._may_taint:
            batch = [(seen, fence.fenced_by_cordon(seen) if fence.adds_taints(seen, to) else to) for seen, to in batch]
        try:
            return self._ctx.kube.update_nodes(batch)
        except AdmissionDeniedError:
            if not any(fence.adds_taints(*change) for change in batch):
                raise
            self._may_taint = False
            return self._send(batch)
