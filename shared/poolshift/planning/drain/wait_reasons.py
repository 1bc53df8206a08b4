"""A wait reason says why a workload has not finished moving, and how long that is worth waiting for."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from poolshift.model.api.finding import Finding, blocker
from poolshift.model.kube.pod import Pod
from poolshift.model.kube.snapshot import Snapshot
from poolshift.planning.drain.view import View
from poolshift.planning.findings.shell import comment, kubectl, only_if, recount, script
from poolshift.planning.findings.wording import a_few, counted, listed
from poolshift.planning.safety.delete_guard import look_into
from poolshift.planning.workloads.advised_edits import edit, on_workload
from poolshift.planning.workloads.budgets import Cover
from poolshift.planning.workloads.start_first import OPT_OUT
from poolshift.planning.workloads.workload import Workload

_MAY_PASS = frozenset({"replacement-refused", "missing-reference", "does-not-fit", "volume-zone"})


class Timeout(Enum):
    NONE = auto()
    """Only a person can help."""
    GRACE = auto()
    """It may be a passing fault, as when a webhook's backend restarts."""
    START = auto()
    DRAIN = auto()
    JOB = auto()
    ENDLESS = auto()
    """It only waits its turn."""


@dataclass(frozen=True)
class WaitReason:
    finding: Finding
    """The run blocks with this if the time runs out. Its message is also what `status` shows meanwhile."""
    timeout: Timeout = Timeout.DRAIN


def in_line(workload: Workload, reason: str, fix: str = "") -> WaitReason:
    return WaitReason(_stuck(workload, reason, fix), Timeout.ENDLESS)


def guarded(finding: Finding) -> WaitReason:
    if finding.code == "long-job":
        return WaitReason(finding, Timeout.JOB)
    return WaitReason(finding, Timeout.GRACE if finding.code in _MAY_PASS else Timeout.NONE)


def failing(workload: Workload, message: str) -> WaitReason:
    message = f"No more of its pods go until it has been well for failureGrace. {message}"
    return WaitReason(_stuck(workload, message, look_into(workload, workload.namespace)))


def needs_a_person(workload: Workload, evidence: str) -> WaitReason:
    message = f"It fails on the old pool too, so moving it will not help, and it waits for a person. {evidence}"
    advice = comment(f"To go on without it, {_resume_waiving('not-ready-elsewhere', workload)}")
    fix = script(look_into(workload, workload.namespace), advice)
    return WaitReason(blocker("not-ready-elsewhere", workload.ref, message, fix), Timeout.NONE)


def bare_pod(workload: Workload) -> WaitReason:
    message = f"It runs on {workload.pods[0].node}, and no controller would replace it."
    fix = script(
        only_if("nobody needs it", on_workload("delete", workload)),
        comment(f"Or {_resume_waiving('bare-pod', workload)}"),
    )
    return WaitReason(blocker("bare-pod", workload.ref, message, fix), Timeout.NONE)


def long_job(workload: Workload, pods: list[Pod]) -> WaitReason:
    why = "has not finished" if workload.is_job else "is annotated safe-to-evict: false"
    fix = comment(f"Let it finish, or to evict it {_resume_waiving('long-job', workload)}")
    return WaitReason(blocker("long-job", workload.ref, f"Pod {pods[0].name} {why}.", fix), Timeout.JOB)


def budgets_overlap(workload: Workload, covers: list[Cover]) -> WaitReason:
    message = f"{listed(cover.ref for cover in covers)} select the same pod, so the API server refuses to evict it."
    fix = script(_show_budgets(workload), comment("Leave only one that selects it."))
    return WaitReason(blocker("budgets-overlap", workload.ref, message, fix), Timeout.NONE)


def budget_never_allows(workload: Workload, cover: Cover, why_not_first: str) -> WaitReason:
    message = f"{cover.ref} allows no eviction, and it cannot start first because {why_not_first}."
    fix = script(_show_budgets(workload), comment("Add a replica, or relax the budget. poolshift never edits one."))
    return WaitReason(blocker("budget-never-allows", workload.ref, message, fix))


def refused(workload: Workload, pod: Pod, words: str) -> WaitReason:
    return WaitReason(_stuck(workload, f"The eviction of {pod.name} was refused: {words.rstrip('.')}.", describe(pod)))


def no_budget(view: View, workload: Workload, covers: list[Cover]) -> WaitReason:
    available, size = view.available(workload), view.size(workload)
    if available >= size:
        return WaitReason(_stuck(workload, *_why_not_yet(view, workload, covers)))
    budget = listed(cover.ref for cover in covers) or "Its implicit budget"
    why = view.why_short(workload)
    if sum(pod.is_ready and not view.attempts.has_gone(pod) for pod in workload.pods) >= size:
        why = f"its new pods have yet to be Ready for minReadySeconds ({workload.min_ready_seconds}s)"
    message = f"{budget} allows no eviction with {available} of {counted(size, 'pod')} available: {why}."
    look = look_into(workload, workload.namespace)
    if (before := view.baseline.get(workload.ref)) and before.broken and not covers:
        fix = comment(f"Mend it, or to move its Ready pods regardless {_resume_waiving('already-unhealthy', workload)}")
        return WaitReason(blocker("already-unhealthy", workload.ref, message, script(look, fix)))
    return WaitReason(_stuck(workload, message, look), _timeout_for_replacements(workload))


def _why_not_yet(view: View, workload: Workload, covers: list[Cover]) -> tuple[str, str]:
    """This explains the wait of a workload that has all of its own pods, and gives the fix."""
    show = _show_budgets(workload)
    for cover in covers:
        if others := [each.ref for each in cover.workloads if view.available(each) < view.size(each)]:
            return f"It shares {cover.ref} with {a_few(others)}, and waits for the pods that are away there.", show
        if cover.slack <= 0:
            return f"{cover.ref} allows no eviction even with every pod available.", show
        if cover.budget.status.disruptions_allowed <= 0:
            fix = script(*recount(workload.namespace, cover.budget.name), show)
            return f"Its pods are all available, and it waits for Kubernetes to count them in {cover.ref}.", fix
    return "Its next pod is about to be evicted.", show


def not_ready(view: View, workload: Workload, missing: int) -> WaitReason:
    message = f"{counted(missing, 'replacement')} not available yet: {view.why_short(workload)}."
    advice = comment(f"Or roll back, or {_resume_waiving('not-ready-elsewhere', workload)}")
    fix = script(look_into(workload, workload.namespace), advice)
    return WaitReason(blocker("not-ready-elsewhere", workload.ref, message, fix), _timeout_for_replacements(workload))


def stopping(workload: Workload, pod: Pod, snapshot: Snapshot, now: datetime) -> WaitReason:
    if not snapshot.nodes[pod.node].is_ready:
        why = f"its node {pod.node} is not Ready, so nothing confirms that it has stopped"
    elif not pod.is_finished and now <= (pod.metadata.deletion_timestamp or now):
        why = f"it is within its grace period of {pod.spec.termination_grace_period_seconds}s"
    elif pod.metadata.finalizers:
        why = f"the finalizer {listed(pod.metadata.finalizers)} holds it"
    else:
        why = f"its grace period is over, and its node {pod.node} has not stopped it"
    advice = comment(f"poolshift cuts none of that short. To go on, {_resume_waiving('stuck-terminating', workload)}")
    message = f"Pod {pod.name} is still stopping: {why}."
    return WaitReason(blocker("stuck-terminating", workload.ref, message, script(describe(pod), advice)))


def start_first_failed(workload: Workload, why: str, timeout: Timeout = Timeout.NONE) -> WaitReason:
    fix = comment("Mend the cause, or have it evicted if two of its pods cannot run at once. Then resume.")
    if workload.controller:
        opt_out = {"metadata": {"annotations": {OPT_OUT: "false"}}}
        condition = "it may be down while it moves" if workload.size == 1 else "it may lack pods while it moves"
        fix = script(fix, edit(workload.kind, workload.controller, opt_out, condition=condition))
    return WaitReason(blocker("start-first-failed", workload.ref, why, fix), timeout)


def not_whole(view: View, workload: Workload) -> WaitReason:
    message = f"No pod of it is released until all {workload.size} are available: {view.why_short(workload)}."
    fix = look_into(workload, workload.namespace)
    return WaitReason(_stuck(workload, message, fix), _timeout_for_replacements(workload))


def no_room_to_overlap(workload: Workload) -> WaitReason:
    message = "It waits for pods that are stopping to leave room for an extra one."
    return WaitReason(_stuck(workload, message, kubectl("describe", "resourcequota", namespace=workload.namespace)))


def rolling_out(workload: Workload) -> WaitReason:
    message = "It is rolling out, and keeps its Ready pods until that has ended."
    return in_line(workload, message, on_workload("rollout status", workload))


def _timeout_for_replacements(workload: Workload) -> Timeout:
    is_unplaced = any(not pod.node and not pod.is_terminating for pod in workload.pods)
    return Timeout.START if is_unplaced else Timeout.DRAIN


def _stuck(workload: Workload, message: str, fix: str) -> Finding:
    return blocker("drain-stuck", workload.ref, message, fix)


def _resume_waiving(code: str, workload: Workload) -> str:
    return f"resume with --waive {code}:{workload.ref}"


def describe(pod: Pod) -> str:
    return kubectl("describe", "pod", pod.name, namespace=pod.namespace)


def _show_budgets(workload: Workload) -> str:
    return kubectl("get", "poddisruptionbudgets", namespace=workload.namespace)
