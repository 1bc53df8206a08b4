"""Keeping the way back open for a while, in case the twin turns out bad."""

from poolshift.engine import health, probing
from poolshift.engine.nodes import mark_nodes
from poolshift.engine.outcomes import Again, Done, Outcome, Wait
from poolshift.engine.shift import Shift
from poolshift.engine.steps.moving import move_again
from poolshift.engine.steps.registry import performs
from poolshift.model.kube import kinds
from poolshift.model.plan import Step, StepName
from poolshift.planning import fence
from poolshift.planning.baseline import merged, shortfalls
from poolshift.planning.last_look import pods_left
from poolshift.planning.wording import listed, spoken
from poolshift.planning.workloads import Workloads

_LOOKS = 30
_LONGEST_INTERVAL_SECONDS = 60


@performs(StepName.SOAK)
def soak(shift: Shift, step: Step) -> Outcome:
    rules = [shift.rules.for_pool(*pair) for pair in step.pairs]
    snapshot = mark_nodes(shift, step.pools, fence.fenced, kinds.WATCHED)
    workloads, baseline = Workloads(snapshot), merged(shift.pairs(step)) or {}
    if unhealthy := health.judge(shift, step, snapshot, workloads):
        return unhealthy
    if not probing.is_doubtful(shift) and move_again(shift, step, pods_left(snapshot, workloads, step.pools)):
        return Again()
    duration = max(each.soak for each in rules)
    ends = shift.run.step_started_at + duration
    interval = min(_LONGEST_INTERVAL_SECONDS, max(shift.ports.poll_seconds, duration.total_seconds() / _LOOKS))
    why = f"Soaking {listed(step.twins)} until {ends:%Y-%m-%d %H:%M:%S} UTC."
    if probing.is_doubtful(shift):
        return Wait(shift.after(min(interval, probing.INTERVAL_SECONDS)), why)
    if shift.now < ends:
        return Wait(min(ends, shift.after(interval)), why)
    # A pod that has just stopped being Ready is neither well nor yet a regression.
    undecided = [ref for ref in shortfalls(workloads, baseline) if not baseline[ref].broken]
    if undecided and shift.now < ends + max(each.start_timeout for each in rules):
        return Wait(shift.after(interval), f"Soaking until {listed(undecided)} is Ready again.")
    return Done(f"Soaked for {spoken(duration)}.")
