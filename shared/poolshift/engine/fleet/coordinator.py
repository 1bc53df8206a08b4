"""The coordinator, one worker at a time, reads every summary, hands out slots, and sends each cluster its task."""

from collections import Counter
from datetime import datetime, timedelta

from poolshift.engine.errors import PortError
from poolshift.engine.logs import warn
from poolshift.engine.ports import Ports
from poolshift.engine.store import documents, policies, records, rollouts, summary_cache, wakeups
from poolshift.engine.store.inbox import SWEEP_INTERVAL
from poolshift.model.azure.cluster_id import ClusterId
from poolshift.model.document import digest_of
from poolshift.model.policy import Policy
from poolshift.model.stored.summary import ClusterSummary, FleetState
from poolshift.model.stored.upgrade_target import Offered
from poolshift.model.stored.wakeup_task import WakeUpTask
from poolshift.planning.fleet.channels import fingerprint
from poolshift.planning.fleet.coordination import Fleet, FleetPlan, plan_fleet, region_of

PATH = "helm.json"
_AT_ONCE = 6
"""How many refreshes and proposals fit AKS's 60-call burst in a subscription. Each run under way counts as one."""
_POLLS_APART = 3
"""Further ones go out this many polls apart, so by default a sweep starts 9 to 15 in a subscription."""
SWEEP_IS_LATE = 3 * SWEEP_INTERVAL
"""It allows for three sweeps: one may be lost to a deployment, and one may be slow."""
_LONGEST_REQUEUE = timedelta(minutes=10)


def wake(ports: Ports, *, at: datetime | None = None) -> None:
    """Wake the coordinator a little later, so that one turn serves all the clusters that ask at about the same time."""
    wakeups.send(ports, None, due=(at or ports.clock.now()) + timedelta(seconds=ports.poll_seconds))


def answer_wakeup(ports: Ports, due: datetime) -> None:
    with records.lease(ports, PATH, FleetState, FleetState) as leased:
        planned_at = leased.record.planned_at
        if planned_at is None or planned_at <= due - timedelta(seconds=ports.poll_seconds):
            coordinate(ports, leased, is_sweep=False)


def coordinate(ports: Ports, leased: records.Leased[FleetState], *, is_sweep: bool) -> None:
    state, now = leased.record, ports.clock.now()
    policy, stamp = policies.current(ports)
    summaries = summary_cache.summaries(ports, keep=True)
    if is_sweep:
        state.offers = _read_offers(ports, policy, summaries, state.offers)
    fleet = load_fleet(ports, policy, summaries, state)
    plan = plan_fleet(fleet, is_sweep=is_sweep)
    tasks = plan.tasks
    conditions = _digest(stamp, fleet.overrides.to_bytes(), sorted(rollouts.etags(ports).items()))
    if conditions != state.conditions:
        tasks = dict.fromkeys(_with_runs(summaries, is_held=True), WakeUpTask()) | tasks
    sent = {c.key: _digest(task, conditions, _etag(summaries, c)) for c, task in tasks.items()}
    fresh = {c: task for c, task in tasks.items() if is_sweep or state.sent.get(c.key) != sent[c.key]}
    # A slot is saved before its holder hears of it, and what was sent only afterwards: a crash then just repeats.
    state.slots = plan.slots
    leased.save()
    _send(ports, fresh, summaries, now)
    _requeue(ports, state, plan, now)
    state.sent, state.conditions, state.planned_at = sent, conditions, now
    leased.save()


def read(ports: Ports) -> FleetState:
    blob = ports.state.read(PATH)
    return (blob and documents.parse(FleetState, PATH, blob.data)) or FleetState()


def load_fleet(ports: Ports, policy: Policy, summaries: dict[str, ClusterSummary], state: FleetState) -> Fleet:
    goals = {each.target.goal for each in summaries.values() if each.target and each.target.goal}
    return Fleet(
        waves=policy.resolved_waves(ports.subscription_id),
        summaries=summaries,
        rollouts={goal: rollouts.read(ports, goal) for goal in sorted(goals)},
        overrides=rollouts.overrides(ports),
        slots=state.slots,
        offers=state.offers,
        now=ports.clock.now(),
    )


def _send(
    ports: Ports, tasks: dict[ClusterId, WakeUpTask], summaries: dict[str, ClusterSummary], now: datetime
) -> None:
    """Send the tasks. Refreshes and proposals are spaced out, or they would use up the calls that runs need."""
    under_way = Counter(cluster.subscription_id for cluster in _with_runs(summaries, is_held=False))
    queued = Counter({subscription: min(count, _AT_ONCE) for subscription, count in under_way.items()})
    for cluster, task in tasks.items():
        is_costly = bool(task.refresh or task.propose)
        queued[cluster.subscription_id] += is_costly
        delay = (queued[cluster.subscription_id] - _AT_ONCE) * _POLLS_APART * ports.poll_seconds if is_costly else 0
        if delay <= 0:
            wakeups.send(ports, cluster, task)
        elif delay < SWEEP_INTERVAL.total_seconds():  # The next sweep sends the rest.
            wakeups.repeat(ports, wakeups.WakeUp(cluster=cluster, due=now, task=task), delay)


def _read_offers(
    ports: Ports, policy: Policy, summaries: dict[str, ClusterSummary], known: dict[str, Offered]
) -> dict[str, Offered]:
    """Reads the versions on offer, once for each subscription and region, to find releases whose events never came."""
    members = policy.members(ports.subscription_id)
    regions = {region_of(each): each for member in members if (each := summaries.get(member.key)) and each.location}
    offers = {}
    for region, summary in regions.items():
        at = ports.clock.now()
        try:
            offers[region] = Offered(
                fingerprint=fingerprint(ports.azure.aks(summary.cluster).offers(summary.location or "")), at=at
            )
        except PortError as error:
            warn("versions-unread", str(error), region=region)
    return {region: known[region] for region in regions if region in known} | offers


def _with_runs(summaries: dict[str, ClusterSummary], *, is_held: bool) -> list[ClusterId]:
    runs = ((each.cluster, each.active_run) for each in summaries.values())
    return [cluster for cluster, run in runs if run and bool(run.held_by) == is_held]


def _requeue(ports: Ports, state: FleetState, plan: FleetPlan, now: datetime) -> None:
    """Schedule a turn of the coordinator for a wave that opens before the next sweep."""
    opens = plan.next_opening
    if opens and opens != state.requeue and opens - now < _LONGEST_REQUEUE:
        wake(ports, at=opens)
        state.requeue = opens


def _etag(summaries: dict[str, ClusterSummary], cluster: ClusterId) -> str:
    summary = summaries.get(cluster.key)
    return summary.etag if summary else ""


def _digest(*parts: object) -> str:
    return digest_of(repr(parts), 12)
