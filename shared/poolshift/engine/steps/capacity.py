"""Keeping both pools at size while pods move, and giving their autoscalers back afterwards."""

from poolshift.engine.calling_off import call_off_deletions
from poolshift.engine.changes import update
from poolshift.engine.nodes import mark_nodes
from poolshift.engine.outcomes import Blocked, Done, Outcome, all_of
from poolshift.engine.shift import Shift
from poolshift.engine.steps.registry import performs
from poolshift.model.kube import kinds
from poolshift.model.pair import Stage
from poolshift.model.plan import Step, StepName
from poolshift.planning import fence, pool_updates
from poolshift.planning.readiness import no_way_back, pool_missing
from poolshift.planning.workloads import Workloads


@performs(StepName.HOLD_CAPACITY)
def hold_capacity(shift: Shift, step: Step) -> Outcome:
    pools = shift.pools()
    shift.run.has_changed = True  # From here on, trouble blocks the run instead of refusing it.
    if missing := [pool_missing(name) for name in (*step.pools, *step.twins) if name not in pools]:
        return Blocked(missing)
    outcomes = []
    for pair in shift.pairs(step):
        live, twin = pools[pair.live], pools[pair.twin]
        pair.live_size = max(pair.live_size or 0, live.size)
        outcomes += [
            update(shift, live, pool_updates.suspend_autoscaler(live), f"suspend the autoscaler of {live.name}"),
            update(shift, twin, pool_updates.hold_floor(twin), f"keep {twin.name} from shrinking"),
        ]
    return all_of(outcomes)


@performs(StepName.REOPEN_LIVE)
def reopen_live(shift: Shift, step: Step) -> Outcome:
    pools, pairs = shift.pools(), shift.pairs(step)
    shift.run.has_changed = True
    if missing := [pool_missing(pair.live) for pair in pairs if pair.live not in pools]:
        return Blocked(missing)
    if not isinstance(outcome := call_off_deletions(shift, pools, step.pools), Done):
        return outcome
    for pair in pairs:
        if pair.stage is not Stage.DISCARDING:
            shift.set_stage(pair, Stage.RETURNING)
    snapshot = mark_nodes(shift, step.pools, fence.reopened, kinds.WATCHED)
    shrunk = [(pools[pair.live], pair.live_size or 0) for pair in pairs]
    outcome = all_of(
        update(shift, live, pool_updates.restore_size(live, size), f"bring {live.name} back to {size} nodes")
        for live, size in shrunk
        if live.size < size or live.ref in shift.run.pending
    )
    if not isinstance(outcome, Done):
        return outcome
    workloads = Workloads(snapshot)
    findings = shift.waivers.outstanding(
        each for pair in pairs for each in no_way_back(snapshot, workloads, *pair.names)
    )
    return Blocked(findings) if findings else Done()


@performs(StepName.RELEASE_CAPACITY)
def release_capacity(shift: Shift, step: Step) -> Outcome:
    pools = shift.pools()
    outcomes = []
    for name in (*step.pools, *step.twins):
        # AKS takes no update of a pool that it is deleting, and one that it failed to build has nothing to shrink.
        if (pool := pools.get(name)) and (pool.is_ready or pool.is_busy) and pool.state != "Deleting":
            properties = pool_updates.release_hold(pool)
            if properties or pool.ref in shift.run.pending:
                outcomes.append(update(shift, pool, properties, f"restore the autoscaler of {name}"))
    return all_of(outcomes)
