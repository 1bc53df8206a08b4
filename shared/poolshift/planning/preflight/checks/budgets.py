"""These checks find PodDisruptionBudgets that refuse an eviction however long one waits."""

from collections.abc import Iterator

from poolshift.model.api.finding import Finding, blocker, info, warning
from poolshift.planning.findings.shell import comment, kubectl, only_if, recount, script
from poolshift.planning.findings.wording import counted, listed
from poolshift.planning.preflight.checks.check import check, evicts_pods
from poolshift.planning.preflight.checks.downtime import avoids_overlap, make_it_surge, offer_release
from poolshift.planning.preflight.checks.drains import Drain, drains, loosen
from poolshift.planning.preflight.context import CheckContext
from poolshift.planning.workloads.budgets import Cover, asks_budgets, lets_unready_go
from poolshift.planning.workloads.helm_and_gitops import manager_of
from poolshift.planning.workloads.operators import is_operated
from poolshift.planning.workloads.workload import Workload


@check("budget-never-allows", when=evicts_pods, must_run=True)
def never_allows(ctx: CheckContext) -> Iterator[Finding]:
    for drain in drains(ctx):
        covers = {
            cover: None
            for pod in drain.pods
            for cover in ctx.budgets.of(pod)
            if cover.slack <= 0 and asks_budgets(pod) and (pod.is_ready or not lets_unready_go(cover))
        }
        if covers:
            yield _never_allowed(ctx, drain, list(covers))


@check("budgets-overlap", when=evicts_pods, must_run=True)
def overlap(ctx: CheckContext) -> Iterator[Finding]:
    for drain in drains(ctx):
        groups = {tuple(ctx.budgets.of(pod)) for pod in drain.pods if asks_budgets(pod)}
        covers = sorted({cover for group in groups if len(group) > 1 for cover in group}, key=_most_useful_first)
        if covers:
            yield _overlapped(drain.workload, covers)


def _never_allowed(ctx: CheckContext, drain: Drain, covers: list[Cover]) -> Finding:
    workload = drain.workload
    cause = f"PodDisruptionBudget {listed(map(_described, covers))} can never allow an eviction"
    loosened = script(*loosen(covers))
    if is_operated(workload, ctx.budgets):
        fix = script(comment("Keep the budget if its operator moves the pods when their node is cordoned."), loosened)
        return warning("budget-never-allows", workload.ref, f"{cause}, so only its operator can move its pods.", fix)
    if workload.size == 1:
        loosened = script(loosened, comment("Any drain may then stop its only pod, and it is down while that moves."))
    if drain.by_aks:
        message = f"{cause}, so AKS would fail to drain the pool that it upgrades in place."
        return blocker("budget-never-allows", workload.ref, message, loosened)
    reason = ctx.why_not_start_first(workload)
    if reason is None:
        way = "releasing its pods, which" if ctx.will_release(workload) else "a rolling restart that"
        message = f"{cause}, so it is moved by {way} starts each new pod first."
        return info("budget-never-allows", workload.ref, message, comment("Nothing to do."))
    message = f"{cause}, and it cannot start a new pod first because {reason}."
    fix = script(*offer_release(ctx, workload), _keeping_budgets(ctx, workload) or loosened)
    return blocker("budget-never-allows", workload.ref, message, fix)


def _keeping_budgets(ctx: CheckContext, workload: Workload) -> str | None:
    """Returns a fix that has it start first, if its strategy already overlaps old and new pods, so risks nothing."""
    would_finish = all(pod.is_ready for pod in workload.pods)
    return make_it_surge(ctx, workload) if would_finish and not avoids_overlap(workload) else None


def _described(cover: Cover) -> str:
    spec = cover.budget.spec
    if cover.cannot_count:
        return f"{cover.budget.name} (Kubernetes cannot count its pods)"
    if spec.max_unavailable is not None:
        return f"{cover.budget.name} (maxUnavailable {spec.max_unavailable})"
    if spec.min_available is not None:
        return f"{cover.budget.name} (minAvailable {spec.min_available} of {counted(cover.selected, 'pod')})"
    return f"{cover.budget.name} (neither minAvailable nor maxUnavailable)"


def _most_useful_first(cover: Cover) -> tuple[bool, int, str]:
    """Sorts budgets that allow evictions first, then the widest, whose deletion would leave other workloads without."""
    return cover.slack <= 0, -len(cover.pods), cover.budget.name


def _overlapped(workload: Workload, covers: list[Cover]) -> Finding:
    kept, *others = names = [cover.budget.name for cover in covers]
    fix = script(
        kubectl("describe", "poddisruptionbudget", namespace=workload.namespace),
        comment(f"Keep {kept}, and narrow the selector of {listed(others)} so that it leaves these pods out."),
        *(_remove(cover, kept) for cover in covers[1:]),
    )
    message = (
        f"PodDisruptionBudgets {listed(names)} select the same pod,"
        " and Kubernetes refuses to evict a pod that has more than one."
    )
    return blocker("budgets-overlap", workload.ref, message, fix)


def _remove(cover: Cover, kept: str) -> str:
    budget = cover.budget
    condition = f"{kept} gives every pod of {budget.name} the protection that it needs"
    owner = budget.owner
    if source := f"{owner.kind} {owner.name}" if owner else manager_of("PodDisruptionBudget", budget):
        return comment(
            f"Only if {condition}: remove {budget.name} from {source}, which would otherwise create it again."
        )
    delete = kubectl("delete", "poddisruptionbudget", budget.name, "--ignore-not-found", namespace=budget.namespace)
    return only_if(condition, delete, *recount(budget.namespace, kept))
