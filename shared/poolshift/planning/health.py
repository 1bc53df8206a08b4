"""Whether the twin is to blame for a replacement that fails."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from poolshift.model.finding import Finding, blocker
from poolshift.model.kube.meta import find_condition
from poolshift.model.kube.node import Node
from poolshift.model.kube.pod import ContainerStatus, Pod, StateDetail
from poolshift.model.kube.snapshot import Snapshot
from poolshift.model.pair import Baseline
from poolshift.model.quoting import without_queries
from poolshift.model.rules import PoolRules
from poolshift.planning.baseline import parts_of, template_of
from poolshift.planning.commands import comment, kubectl, script
from poolshift.planning.wording import listed, spoken
from poolshift.planning.workloads import Workload, Workloads

_PULL_FAILURES = frozenset({"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"})


def regressions(
    snapshot: Snapshot,
    workloads: Workloads,
    baseline: Mapping[str, Baseline],
    twins: Mapping[str, PoolRules],
    now: datetime,
) -> list[Finding]:
    """One for each workload that was well, has not been changed, and fails on a twin node that is itself well."""
    nodes = {name: node for name, node in snapshot.nodes.items() if node.is_ready and not node.is_terminating}
    findings = []
    for ref, before in baseline.items():
        workload = workloads.get(ref)
        if workload is None or before.broken:
            continue
        suspects = [pod for pod in workload.pods if before.parts or not pod.is_ready]
        pods = [(pod, nodes[pod.node]) for pod in suspects if pod.node in nodes and not pod.is_terminating]
        verdicts = (
            _judge(ref, pod, node, before, twins[node.pool or ""], now)
            for pod, node in pods
            if node.pool in twins and template_of(workload, pod) == before.template
        )
        if finding := next(filter(None, verdicts), None):
            findings.append(finding)
    return findings


def crashing(on_old_nodes: Mapping[Workload, list[Pod]]) -> list[Workload]:
    """What crashes there too has some cause other than the twin, such as a database that is down."""
    return [workload for workload, pods in on_old_nodes.items() if any(_crash(pod) for pod in pods if not pod.is_ready)]


def time_to_start(node: Node, rules: PoolRules) -> timedelta:
    return rules.time_to_start(on_windows=node.labels.get("kubernetes.io/os") == "windows")


def ready_by(pod: Pod, node: Node, rules: PoolRules) -> datetime | None:
    """When an unready pod's time is up. Time spent without a node, or on one that was down, does not count."""
    conditions = (
        pod.condition("Ready"),
        pod.condition("PodScheduled"),
        find_condition(node.status.conditions, "Ready"),
    )
    times = [pod.metadata.creation_timestamp, *(each.last_transition_time for each in conditions if each)]
    since = max(filter(None, times), default=None)
    return since + time_to_start(node, rules) if since else None


def trouble_of(pod: Pod) -> str | None:
    """Why a pod is not Ready, as far as its status says: a clause that follows its name."""
    scheduled = pod.condition("PodScheduled")
    if not pod.node:
        return f"cannot be scheduled: {scheduled.message}" if scheduled and not scheduled.holds else None
    return _pull_failure(pod) or _crash(pod)


def _judge(ref: str, pod: Pod, node: Node, before: Baseline, rules: PoolRules, now: datetime) -> Finding | None:
    if before.parts and (lost := set(before.parts) - parts_of(pod.spec)):
        advice = "See why the webhook that injects it passed this pod over."
        return blocker("injection-lost", ref, *_words(pod, f"lacks {listed(lost)}, which its predecessors had", advice))
    if pod.is_ready:
        return None
    if evidence := _pull_failure(pod):
        advice = "Push the image again, or give the pool access to its registry: the old nodes have it cached."
        return blocker("image-pull", ref, *_words(pod, evidence, advice))
    if evidence := _crash(pod):
        return blocker("crash-loop", ref, *_words(pod, evidence, "Find out what it needs of the old nodes."))
    if (due := ready_by(pod, node, rules)) and now > due:
        evidence = f"was not Ready within {spoken(time_to_start(node, rules))}"
        advice = "If it is only slow, raise startTimeout in the policy."
        return blocker("not-ready-in-time", ref, *_words(pod, evidence, advice))
    return None


def _pull_failure(pod: Pod) -> str | None:
    for status, waiting in _waiting(pod):
        if waiting.reason in _PULL_FAILURES:
            # The runtime quotes the layer's address, which a registry signs.
            said = without_queries(waiting.message)
            return f"cannot pull the image of container {status.name} ({waiting.reason}: {said})"
    return None


def _crash(pod: Pod) -> str | None:
    for status, waiting in _waiting(pod):
        if waiting.reason == "CrashLoopBackOff":
            return f"crash-loops: container {status.name} is in CrashLoopBackOff{_last_exit(status)}"
    return None


def _waiting(pod: Pod) -> list[tuple[ContainerStatus, StateDetail]]:
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return [(status, status.state.waiting) for status in statuses if status.state and status.state.waiting]


def _last_exit(status: ContainerStatus) -> str:
    ended = status.last_state.terminated if status.last_state else None
    return f" after exit code {ended.exit_code}" if ended and ended.exit_code is not None else ""


def _words(pod: Pod, evidence: str, advice: str) -> tuple[str, str]:
    """The message and the fix."""
    events = kubectl("get", "events", f"--field-selector=involvedObject.name={pod.name}", namespace=pod.namespace)
    return f"Pod {pod.name} on {pod.node} {evidence}.", script(events, comment(advice))
