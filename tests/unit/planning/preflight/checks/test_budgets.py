import pytest

from tests.memory.manifests import budget, daemon_set, deployment, job, pod, stateful_set
from tests.unit.planning.preflight.checks.contexts import (
    HELM,
    commands,
    findings,
    merged,
    offered,
    on,
    operated,
    unready,
    verdicts,
    with_metadata,
    yaml_in,
)

NEVER, OVERLAP = "budget-never-allows", "budgets-overlap"
DB = "StatefulSet/default/db"
WEB = "Deployment/default/web"
OPERATOR = ("db.example/v1", "Database", "db")
STATEFUL_SET = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "db", "controller": True}
UNCOUNTABLE = {"status": {"conditions": [{"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed"}]}}


@pytest.mark.parametrize(
    ("replicas", "limit"),
    [
        (1, {"min_available": "80%"}),
        (4, {"min_available": "80%"}),
        (3, {"min_available": 3}),
        (3, {"min_available": 5}),
        (3, {"max_unavailable": 0}),
        (3, {"max_unavailable": "0%"}),
        (3, {}),
    ],
)
def test_a_budget_that_never_allows_blocks_until_its_fix_is_applied(replicas, limit):
    workload, strict = stateful_set("db", replicas), budget("strict", app="db", **limit)
    (finding,) = findings(NEVER, workload, strict)
    assert (finding.object, finding.severity) == (DB, "blocker")
    assert "strict" in finding.message
    ((*words, change),) = commands(finding)
    assert words == ["kubectl", "-n", "default", "patch", "poddisruptionbudget", "strict", "--type=merge", "-p"]
    assert not findings(NEVER, workload, merged(strict, change))


@pytest.mark.parametrize(
    "manifests",
    [
        [stateful_set("db", 5), budget("db", min_available="80%")],
        [stateful_set("db", 3), budget("db", max_unavailable="1%")],
        [stateful_set("db", 3), budget("db", max_unavailable=0, namespace="other")],
        [stateful_set("db", 3), budget("db", max_unavailable=0, selector=None)],
        [stateful_set("db", 0), budget("db", min_available=1)],
        [daemon_set("db"), budget("db", max_unavailable=0)],
        [job("db"), budget("db", min_available=1)],
        [unready(stateful_set("db", 1)), budget("db", min_available=1, unhealthyPodEvictionPolicy="AlwaysAllow")],
        [merged(pod("db", owner=OPERATOR), {"status": {"phase": "Pending"}}), budget("db", min_available=1)],
        [stateful_set("db", 1), deployment("web", 1), budget("all", min_available=1, selector={})],
    ],
)
def test_a_budget_that_allows_or_is_never_asked_passes(manifests):
    assert not findings(NEVER, *manifests)


def test_a_selector_may_be_an_expression():
    selector = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]}
    manifests = [stateful_set("db", 2), deployment("web", 2), budget("b", max_unavailable=0, selector=selector)]
    assert verdicts(NEVER, *manifests) == {DB: "blocker"}


def test_a_deployment_that_can_start_first_is_only_noted():
    assert verdicts(NEVER, deployment("web", 1), budget("web", min_available="80%")) == {WEB: "info"}


def test_where_the_strategy_is_the_obstacle_the_fix_keeps_the_budget():
    workload, strict = deployment("web", 4), budget("web", min_available="80%")
    (finding,) = findings(NEVER, workload, strict)
    ((*words, change),) = commands(finding)
    assert (finding.severity, words[4:6]) == ("blocker", ["deployment", "web"])
    assert verdicts(NEVER, merged(workload, change), strict) == {WEB: "info"}


@pytest.mark.parametrize("strategy", ["Recreate", {"maxSurge": 0, "maxUnavailable": 1}])
def test_the_fix_never_runs_two_copies_of_a_deployment_that_avoids_that(strategy):
    (finding,) = findings(NEVER, deployment("web", 1, strategy=strategy), budget("web", min_available=1))
    assert [words[4] for words in commands(finding)] == ["poddisruptionbudget"]


def test_pods_of_a_custom_resource_are_left_to_its_operator():
    assert verdicts(NEVER, operated(stateful_set("db", 2)), budget("db", max_unavailable=0)) == {DB: "warning"}


def test_a_budget_that_kubernetes_cannot_count_is_given_a_plain_number():
    pods = [pod(f"db-{index}", labels={"app": "db"}, owner=OPERATOR) for index in range(3)]
    (finding,) = findings(NEVER, *pods, budget("db", max_unavailable=1) | UNCOUNTABLE)
    assert "cannot count" in finding.message
    assert offered(finding)[0][-1] == {"spec": {"minAvailable": 2, "maxUnavailable": None}}


@pytest.mark.parametrize("action", ["upgrade", "system-upgrade"])
def test_nothing_starts_first_in_a_pool_that_aks_drains(action):
    manifests = [on("sys", deployment("web", 1)), budget("web", min_available=1)]
    assert verdicts(NEVER, *manifests, action=action) == {WEB: "blocker"}


def test_only_the_pools_of_this_request_count():
    strict = budget("db", max_unavailable=0)
    assert not findings(NEVER, on("sys", stateful_set("db", 2)), strict, action="create")
    assert not findings(NEVER, stateful_set("db", 2), strict, action="system-upgrade")


@pytest.mark.parametrize(("place", "action"), [("userblue", "create"), ("sys", "system-upgrade")])
def test_two_budgets_over_one_pod_are_both_named(place, action):
    budgets = [budget(name, app="web", max_unavailable=1) for name in ("first", "second")]
    (finding,) = findings(OVERLAP, on(place, deployment("web", 3)), *budgets, action=action)
    assert (finding.object, finding.severity) == (WEB, "blocker")
    assert "first and second" in finding.message


def test_the_fix_for_an_overlap_leaves_no_workload_without_a_budget():
    own, everything = budget("web", max_unavailable=1), budget("wide", max_unavailable=1, selector={})
    (finding,) = findings(OVERLAP, deployment("web", 3), stateful_set("db", 3), own, everything)
    assert [words[3] for words in commands(finding)] == ["describe"]
    assert [" ".join(words) for words in offered(finding)] == [
        "kubectl -n default delete poddisruptionbudget web --ignore-not-found",
        "kubectl -n default annotate --overwrite poddisruptionbudget wide poolshift/recount=now",
        "kubectl -n default annotate --overwrite poddisruptionbudget wide poolshift/recount-",
    ]


def test_two_budgets_over_different_pods_of_one_workload_do_not_overlap():
    pods = [pod(role, owner=OPERATOR) for role in ("primary", "replica")]
    assert not findings(OVERLAP, *pods, budget("primary", min_available=1), budget("replica", min_available=1))


def test_pasting_the_fix_never_takes_the_protection_off_a_primary():
    primary = with_metadata(pod("db-0", labels={"app": "db", "role": "primary"}), ownerReferences=[STATEFUL_SET])
    replica = with_metadata(pod("db-1", labels={"app": "db"}), ownerReferences=[STATEFUL_SET])
    database = on(None, with_metadata(stateful_set("db", 2), uid="db"))
    guard = budget("primary", min_available=1, selector={"matchLabels": {"role": "primary"}})
    (finding,) = findings(NEVER, database, primary, replica, guard)
    assert commands(finding) == []
    assert "switch over" in finding.fix


def test_a_budget_from_a_chart_is_changed_in_git():
    (finding,) = findings(NEVER, stateful_set("db", 3), with_metadata(budget("db", min_available=3), **HELM))
    assert commands(finding) == offered(finding) == []
    assert yaml_in(finding) == {"spec": {"minAvailable": None, "maxUnavailable": 1}}


def test_an_overlapping_budget_from_a_chart_is_removed_there():
    own, everything = budget("web", max_unavailable=1), budget("wide", max_unavailable=1, selector={})
    (finding,) = findings(OVERLAP, deployment("web", 3), stateful_set("db", 3), with_metadata(own, **HELM), everything)
    assert offered(finding) == []
    assert "remove web from Helm release default/shop" in finding.fix
