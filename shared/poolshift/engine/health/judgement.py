"""Health is judged here. The move, the soak and a run that waits at a gate between the two only ask."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from poolshift.engine.errors import TemporaryError
from poolshift.engine.health import metrics, outages, probes, secrets
from poolshift.engine.reconcile.context import StepContext
from poolshift.engine.reconcile.outcomes import Again, Blocked, Unhealthy
from poolshift.model.api.finding import Finding
from poolshift.model.kube import kinds
from poolshift.model.kube.snapshot import Snapshot
from poolshift.model.policy.rules import PoolRules
from poolshift.model.stored.move import Blame, Failure
from poolshift.model.stored.pair import Baseline, Pair, names_in
from poolshift.planning.drain.view import View
from poolshift.planning.findings.wording import a_few
from poolshift.planning.workloads.baseline import is_as_before, merged, shortfalls
from poolshift.planning.workloads.blame import Judgement, judged, lacking_a_pod, not_upgraded, taken_down
from poolshift.planning.workloads.health import Symptom, is_crashing, restarts_of, symptoms
from poolshift.planning.workloads.workload import Workloads


class Judge:
    """A judge says whether the pools that receive the pods of `pairs` are bad, and keeps the open failures in the log.

    A verdict is Unhealthy for a failure that has lasted, Blocked for an outage or for want of the means to judge, and
    None while there is neither.
    """

    def __init__(self, ctx: StepContext, pairs: Sequence[Pair]) -> None:
        self._ctx, self._pairs = ctx, pairs
        self._failing_probes: list[Finding] = []
        self._breaches: list[Finding] = []
        self._has_new_readings = False
        self._outage_at: datetime | None = None
        self._has_probed_at_end = False

    def try_probes(self) -> None:
        """This reads the metrics too."""
        self._failing_probes = probes.failing(self._ctx)
        self._breaches = metrics.breaches(self._ctx, is_new_move=merged(self._pairs) is None)
        self._has_new_readings = True

    def during_move(self, view: View) -> Again | Blocked | Unhealthy | None:
        """Probes and metrics count as they were last tried, since a move asks many times a second."""
        ctx, snapshot, workloads = self._ctx, view.snapshot, view.workloads
        if isinstance(outage := outages.watch(ctx, self._pairs, snapshot, workloads, is_moving=True), Blocked):
            return outage
        if view.move.spec.is_emergency:
            # Again has the runner lift the halt at once.
            return Again() if ctx.run.blame and review_blame(ctx, ctx.run.blame, snapshot, workloads) else None
        _excuse_old_crashes(view)
        return self._verdict(snapshot, workloads, is_moving=True) or self._unable_to_judge()

    def when_stuck(self, view: View) -> Blocked | None:
        """A pod that finds no room is an outage too, once the move has given up on it."""
        outage = outages.watch(self._ctx, self._pairs, view.snapshot, view.workloads)
        return outage if isinstance(outage, Blocked) else None

    def lets_move_end(self) -> bool:
        if not self._has_probed_at_end:  # The last pods may have moved since the last try.
            self._has_probed_at_end = True
            self.try_probes()
        return not (self._failing_probes or self._breaches or self.is_in_doubt)

    def during_soak(self, snapshot: Snapshot, workloads: Workloads) -> Blocked | Unhealthy | None:
        if isinstance(outage := outages.watch(self._ctx, self._pairs, snapshot, workloads), Blocked):
            return outage
        self._outage_at, run = outage, self._ctx.run
        if run.move.undecided_metrics:  # The time since the last look was no soak.
            run.step_started_at += self._ctx.now - max(run.watched_at or self._ctx.now, run.step_started_at)
            run.watched_at = self._ctx.now
        self.try_probes()
        return self._verdict(snapshot, workloads) or self._unable_to_judge()

    def at_gate(self) -> Unhealthy | None:
        snapshot = self._ctx.kube.snapshot(kinds.WATCHED)
        self.try_probes()
        return self._verdict(snapshot, Workloads(snapshot))

    @property
    def failing(self) -> list[str]:
        """These objects have a failure open that may yet bring a verdict."""
        return self._ctx.run.move.open_failures

    @property
    def is_in_doubt(self) -> bool:
        """It is too early to call the pools good while anything fails or is undecided, or an outage looms."""
        undecided = self._ctx.run.move.undecided_metrics
        return bool(probes.is_doubtful(self._ctx) or self.failing or undecided or self._outage_at)

    @property
    def doubts(self) -> list[str]:
        """These sentences say what a soak that is in doubt waits for."""
        failing = [f"It waits for {a_few(self.failing)} to stay well for failureGrace."] * bool(self.failing)
        undecided = (each.finding for each in self._ctx.run.move.undecided_metrics)
        return failing + [f"It stands still until {each.object} passes. {each.message}" for each in undecided]

    def undecided(self, workloads: Workloads) -> list[str]:
        """These workloads have a pod that has just stopped being Ready, which is neither well nor yet a failure."""
        baseline, known = merged(self._pairs) or {}, self._ctx.run.move.failures
        short = shortfalls(workloads, baseline)
        return [ref for ref in short if ref not in known and _may_yet_fail(workloads, ref, baseline[ref])]

    def _unable_to_judge(self) -> Blocked | None:
        """A metric gets as long as a pod has to start, since the move may have evicted Prometheus itself."""
        ctx = self._ctx
        findings = secrets.missing(ctx.ports, ctx.rules.secret_settings)
        if not findings and ctx.run.move.undecided_metrics:
            rules = [ctx.rules.for_pool(*pair.names) for pair in self._pairs] or [ctx.rules.defaults]
            findings = metrics.overdue(ctx, max(each.start_timeout for each in rules))
        return Blocked(findings) if findings else None

    def _verdict(self, snapshot: Snapshot, workloads: Workloads, *, is_moving: bool = False) -> Unhealthy | None:
        ctx, pairs, log = self._ctx, self._pairs, self._ctx.run.move
        rules, baseline = {pair.receiving: ctx.rules.for_pool(*pair.names) for pair in pairs}, merged(pairs) or {}
        retiring = [pair.retiring for pair in pairs]
        seen = symptoms(snapshot, workloads, baseline, rules, ctx.now, not_upgraded(snapshot, pairs), retiring)
        if self._breaches and not any(pod.is_workload for pod in snapshot.pods_in(rules)):
            metrics.excuse(ctx, self._breaches)
            self._breaches = []
        outside = [*self._failing_probes[:1], *self._breaches]
        if seen or outside:
            with suppress(TemporaryError):  # A move looks at the pools by itself.
                pools = ctx.seen_pools if is_moving and ctx.seen_pools else ctx.pools()
                if any(pools[name].is_upgrading for name in names_in(pairs) if name in pools):
                    log.drained_by_aks_at = ctx.now
        away = lacking_a_pod(snapshot, workloads, pairs, is_emergency=False) if is_moving else ()
        log.failures, causes = _weigh(ctx, log.failures, seen, outside, workloads, baseline, rules, away)
        if not self._has_new_readings:  # Only a reading can show that a breach has lasted.
            causes = [each for each in causes if each not in self._breaches]
        self._has_new_readings = False
        return Unhealthy(ctx.waivers.outstanding(causes)) if causes else None


def review_blame(
    ctx: StepContext, blame: Blame, snapshot: Snapshot, workloads: Workloads, probes: Sequence[Finding] = ()
) -> bool:
    """This judges the old pools as the twins were judged. It is True when the last cause has failed there too.

    A metric is not read again. Its query looks back in time, so it would go on showing what the twin did.
    """
    was_cleared, rules = blame.is_cleared, {name: ctx.rules.for_pool(name) for name in blame.pools}
    seen = symptoms(snapshot, workloads, blame.workloads, rules, ctx.now)
    pairs = [pair for pair in ctx.pairs() if pair.live in blame.pools]
    away = lacking_a_pod(snapshot, workloads, pairs, is_emergency=True)
    blame.failures, lasting = _weigh(ctx, blame.failures, seen, probes[:1], workloads, blame.workloads, rules, away)
    blame.acquittals = {each.object: each.message for each in lasting} | blame.acquittals
    return blame.is_cleared and not was_cleared


def _weigh(
    ctx: StepContext,
    known: Mapping[str, Failure],
    seen: Sequence[Symptom],
    outside: Sequence[Finding],
    workloads: Workloads,
    baseline: Mapping[str, Baseline],
    pools: Mapping[str, PoolRules],
    away: Iterable[str],
) -> Judgement:
    """`outside` has the probes and metrics that failed at their last try. `away` names workloads that lack a pod."""
    if not (known or seen or outside):
        return Judgement({}, [])
    grace, waivers, now = max(each.grace for each in pools.values()), ctx.waivers, ctx.now
    seen = [*seen, *(Symptom(finding, grace) for finding in outside)]
    time_to_start = max(each.start_timeout for each in pools.values())
    return judged(
        known,
        [each for each in seen if not waivers.cover(each.finding.code, each.finding.object)],
        now,
        grace=grace,
        restarts=lambda ref: restarts_of(workloads.get(ref), baseline.get(ref)),
        down=taken_down(ctx.run.move, workloads, now - time_to_start),
        away=dict.fromkeys(away, now + time_to_start),
        is_ignored=ctx.rules.ignores_health,
    )


def _excuse_old_crashes(view: View) -> None:
    """What keeps crashing on the old nodes says nothing of the new. That is remembered, as those pods go first."""
    for ref, failure in list(view.log.failures.items()) if not view.log.down_since else ():
        workload, before = view.workloads.get(ref), view.baseline.get(ref)
        if workload and before and view.now - failure.opened_at >= view.rules(workload).grace:
            before.broken |= any(map(is_crashing, view.on_source.get(workload, ())))
            if before.broken:
                del view.log.failures[ref]


def _may_yet_fail(workloads: Workloads, ref: str, before: Baseline) -> bool:
    """Waiting can bring a verdict only on a placed pod of a proven template. The last look waits for the others."""
    workload = workloads.get(ref)
    if workload is None or before.broken:
        return False
    return any(pod.node and not pod.is_ready and is_as_before(workload, pod, before) for pod in workload.pods)
