"""Keeping track of fences while no run is at work on them."""

from poolshift.engine.errors import RefusedError, TemporaryError
from poolshift.engine.logs import warn
from poolshift.engine.nodes import mark_nodes
from poolshift.engine.shift import Shift
from poolshift.model.kube import kinds
from poolshift.model.kube.snapshot import NotPermittedError
from poolshift.model.marks import FENCE_TAINT
from poolshift.model.pair import Stage, names_in
from poolshift.planning import fence


def keep_fences(shift: Shift) -> None:
    """Between `migrate` and `delete`, a node may join the live pool, as when AKS replaces a broken one."""
    record = shift.record
    try:
        is_unsure = record.may_have_forgotten or bool(record.leftovers)
        if (is_unsure or record.fences_in_hand) and record.active_run is None:
            shift.reconcile_pairs(shift.pools())
        if is_unsure:
            _find_fences(shift)
        if pools := [pair.retiring for pair in record.pairs if pair.fenced]:
            mark_nodes(shift, pools, fence.fenced)
    except (TemporaryError, RefusedError, NotPermittedError) as error:
        warn("fence-unchecked", str(error), cluster=record.cluster.arm_id)
        record.may_have_forgotten &= isinstance(error, TemporaryError)


def _find_fences(shift: Shift) -> None:
    """Tags bring a pair back, but only the nodes know which of its pools is fenced, or that one with no twin is."""
    record = shift.record
    nodes = shift.kube.snapshot([kinds.NODES]).nodes.values()
    fenced = {node.pool for node in nodes if node.pool and node.has_taint(FENCE_TAINT)}
    for pair in record.pairs:
        if pair.stage is Stage.ADOPTED and fenced & {*pair.names} == {pair.twin}:
            pair.stage = Stage.RETURNING
        pair.fenced = pair.fenced or pair.retiring in fenced
    record.leftovers = sorted(({*record.leftovers} - names_in(record.pairs)) | (fenced - record.fences_in_hand))
    record.may_have_forgotten = False
