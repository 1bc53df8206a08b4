"""These steps move a pair in batches, either way: grow one pool, then empty as many nodes of the other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from poolshift.engine.drain.drainer import drain
from poolshift.engine.errors import AdmissionDeniedError
from poolshift.engine.health import outages
from poolshift.engine.reconcile.arm_changes import update, wait_for
from poolshift.engine.reconcile.context import StepContext
from poolshift.engine.reconcile.nodes import mark_nodes
from poolshift.engine.reconcile.outcomes import Again, Blocked, Done, Outcome, all_of
from poolshift.engine.steps.registry import performs
from poolshift.model.api.steps import MoveBatch, MoveInBatches
from poolshift.model.azure.pool import Pool
from poolshift.model.kube import kinds
from poolshift.model.kube.node import Node
from poolshift.model.kube.snapshot import Snapshot
from poolshift.model.stored.batches import Batches
from poolshift.model.stored.pair import Pair, PairEvent
from poolshift.planning.drain.spec import Direction, MoveSpec, Purpose
from poolshift.planning.findings.wording import counted, listed
from poolshift.planning.plan import hooks
from poolshift.planning.plan.in_batches import batch_steps, deletion_of
from poolshift.planning.pools import batches, fence, pool_updates
from poolshift.planning.safety.pool_usable import pool_missing, twin_not_usable
from poolshift.planning.workloads.workload import Workloads


@dataclass(frozen=True)
class _Sides:
    """These are a pair's pools as the pods go, with the nodes that AKS lists as their machines."""

    sizes: Batches
    source: Pool | None
    """None if a rollback finds the twin gone or going."""
    destination: Pool
    leaving: list[Node]
    receiving: list[Node]
    left: int
    """The source's size."""


@performs(MoveInBatches)
def move_in_batches(ctx: StepContext, step: MoveInBatches) -> Outcome:
    """Puts one batch's steps before itself, until the receiving pools are full. An ordinary move takes the rest."""
    pools, pairs = ctx.pools(), ctx.pairs(step)
    if missing := [pool_missing(name) for name in step.pools if name not in pools]:
        return Blocked(missing)
    if not step.is_back and (missing := [pool_missing(name) for name in step.twins if name not in pools]):
        return outages.open_fenced(ctx, pairs, missing)
    snapshot = ctx.kube.snapshot(kinds.WATCHED)
    every = [_sides(ctx, step, pair, pair.batches, pools, snapshot) for pair in pairs if pair.batches]
    if doomed := _by_pool(node for each in every for node in (*each.leaving, *each.receiving) if fence.is_doomed(node)):
        return Again(first=[deletion_of(step, doomed)])
    if not isinstance(outcome := all_of(each for sides in every for each in _resize(ctx, step, sides)), Done):
        return outcome
    if not step.is_back and (waiting := _await_nodes(ctx, step, pools, snapshot)):
        return waiting
    machines = _by_pool(
        snapshot.nodes[name]
        for each in every
        for name in batches.choose(
            each.sizes.next_batch(each.left, each.destination.size), each.leaving, each.receiving, snapshot
        )
    )
    step.moved += ctx.run.progress.moved if step.begun and ctx.run.progress else 0
    if not machines:
        return Done(_result(step))
    step.begun += 1
    # A pool with no batch left is emptied with the others, or their pods would land on it, and be judged nowhere.
    whole = {*(step.twins if step.is_back else step.pools)} - machines.keys()
    soak = max(ctx.rules.for_pool(*pair).soak for pair in step.pairs) if step.begun == 1 and not step.is_back else None
    steps = batch_steps(step, machines, [node.name for node in snapshot.nodes_in(whole)], soak)
    return Again(first=steps if step.is_back else [*hooks.in_batch(steps, ctx.rules)])


@performs(MoveBatch)
def move_batch(ctx: StepContext, step: MoveBatch) -> Outcome:
    pairs, run = ctx.pairs(step), ctx.run
    if not step.is_back and (missing := [pool_missing(name) for name in step.twins if name not in ctx.pools()]):
        return outages.open_fenced(ctx, pairs, missing)
    has_begun = run.move.started_at is not None and run.move.started_at >= run.step_started_at
    if not (has_begun and all(pair.fenced for pair in pairs)):
        for pair in pairs:
            pair.advance(PairEvent.RETURN_BEGUN if step.is_back else PairEvent.MOVE_BEGUN, ctx.now)
            pair.fenced, pair.fenced_nodes = True, sorted(step.nodes or ())
        _steer(ctx, step, [pair.retiring for pair in pairs])
    way = (Direction.TO_LIVE, Purpose.EMERGENCY) if step.is_back else (Direction.TO_TWIN, Purpose.ORDINARY)
    return drain(ctx, step, MoveSpec(*way, step.nodes))


def _sides(
    ctx: StepContext, step: MoveInBatches, pair: Pair, sizes: Batches, pools: Mapping[str, Pool], snapshot: Snapshot
) -> _Sides:
    live, twin = pools[pair.live], pools.get(pair.twin)
    source: Pool | None
    if step.is_back:
        sizes, source, destination = sizes.reversed(), twin if twin and twin.state != "Deleting" else None, live
    else:
        sizes = sizes if step.begun else batches.renewed(sizes, live, (step.extra_nodes or {}).get(pair.twin))
        pair.batches, source, destination = sizes, live, pools[pair.twin]
    leaving, machines = _nodes_of(ctx, source, snapshot) if source else ([], 0)
    # A growth that failed has fewer machines than its count. No batch can be taken from fewer than two nodes.
    left = min(source.size, machines) if source and len(leaving) > 1 else len(leaving)
    receiving, _ = _nodes_of(ctx, destination, snapshot)
    return _Sides(sizes, source, destination, leaving, receiving, left)


def _nodes_of(ctx: StepContext, pool: Pool, snapshot: Snapshot) -> tuple[list[Node], int]:
    """Returns the nodes whose machines stand, and how many do. AKS allows few lists, so it asks only if in doubt."""
    nodes = snapshot.nodes_in([pool.name])
    if len(nodes) == pool.size and not any(node.is_cordoned for node in nodes):
        return nodes, pool.size
    machines = {each.name for each in ctx.aks.list_machines(pool.name)}
    return [node for node in nodes if node.name in machines], len(machines)


def _resize(ctx: StepContext, step: MoveInBatches, sides: _Sides) -> Iterator[Outcome]:
    source, destination, size = sides.source, sides.destination, sides.sizes.wanted(sides.left)
    # Somebody may have turned the autoscaler on again, which would buy back each machine that is deleted.
    suspended = pool_updates.suspend_autoscaler(source) if source and (source.is_ready or source.is_busy) else None
    if source and (suspended or source.ref in ctx.run.pending):
        yield update(ctx, source, suspended, f"suspend the autoscaler of {source.name}")
    properties = batches.grown(destination, size, None if step.is_back else sides.sizes)
    yield update(ctx, destination, properties, f"grow {destination.name} to {counted(size, 'node')}")


def _await_nodes(
    ctx: StepContext, step: MoveInBatches, pools: Mapping[str, Pool], snapshot: Snapshot
) -> Outcome | None:
    workloads = Workloads(snapshot)
    findings = ctx.waivers.outstanding(
        finding for live, twin in step.pairs for finding in twin_not_usable(snapshot, workloads, live, pools[twin])
    )
    if not findings:
        return None
    waited = ctx.run.waited(ctx.run.progressed_at, ctx.now)
    limit = max(ctx.rules.for_pool(*pair).time_to_start(on_windows=pools[pair[1]].is_windows) for pair in step.pairs)
    if waited <= limit:
        return wait_for(ctx, findings[0], waited, limit)
    opened = outages.watch(ctx, ctx.pairs(step), snapshot, workloads)
    return opened if isinstance(opened, Blocked) else Blocked(findings)


def _steer(ctx: StepContext, step: MoveBatch, pools: list[str]) -> None:
    """Leaves the nodes outside the batch open, but a pod's last choice. Where taints are denied they are just open."""
    batch = step.nodes or ()
    try:
        mark_nodes(ctx, pools, lambda node: node if node.name in batch else fence.soft_fenced(node))
    except AdmissionDeniedError:
        mark_nodes(ctx, pools, lambda node: node if node.name in batch else fence.reopened(node))


def _by_pool(nodes: Iterator[Node]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for node in nodes:
        names.setdefault(node.pool or "", []).append(node.name)
    return names


def _result(step: MoveInBatches) -> str:
    sources, destinations = (step.twins, step.pools) if step.is_back else (step.pools, step.twins)
    rounds = counted(step.begun, "batch")
    moved = f"{counted(step.moved, 'pod')} from {listed(sources)} to {listed(destinations)}"
    return f"Moved {moved} in {rounds}, and deleted the emptied nodes." if step.begun else ""
