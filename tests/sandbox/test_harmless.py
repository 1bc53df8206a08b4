"""One cluster holds every case that should need nobody, and a whole upgrade of it ends with no waiver and no halt."""

from types import SimpleNamespace

import pytest

from poolshift.model.api.answer import State
from poolshift.sandbox.watcher import Watcher
from tests.memory.manifests import behaves, budget, deployment, live_pool, pool, quota, service, stateful_set
from tests.sandbox.cases import (
    UNREADY_ON_TWIN,
    custom,
    definition,
    deploy_a_bad_image,
    one_on_each,
    owned_pod,
    with_own_disk,
    within,
)
from tests.sandbox.runs import LONG_SOAK, findings, started
from tests.sandbox.waiting import eventually

pytestmark = pytest.mark.sandbox

TWIN = "usergreen"
POOLS = [
    live_pool(count=2, nodeLabels={"for": "main"}),
    pool("old", 1, nodeLabels={"for": "old"}, nodeTaints=["old=true:NoSchedule"]),
]
TOLERANT = {"tolerations": [{"operator": "Exists", "effect": "NoSchedule"}]}
NEVER = {"restartPolicy": "Never"}
PIPELINE, CACHE = custom("Pipeline", "etl"), custom("Cache", "cache")
DRIVER = owned_pod("driver", PIPELINE, spec=NEVER)
CACHE_PODS = [owned_pod(f"cache-{ordinal}", CACHE, labels={"app": "cache"}) for ordinal in range(2)]
GATEWAY = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "Ingress",
    "metadata": {"name": "site", "namespace": "default"},
    "spec": {
        "ingressClassName": "azure-application-gateway",
        "defaultBackend": {"service": {"name": "site", "port": {"number": 443}}},
    },
}
BY_NAME = {"matchExpressions": [{"key": "agentpool", "operator": "In", "values": ["userblue"]}]}
PREFERS = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": BY_NAME}]}}
CASES = {
    "passing": [deployment("web", 20), deployment("pulled", 2)],
    "both": [
        deployment(
            "web", 2, spec=one_on_each("web", "main", "old") | {"tolerations": [{"key": "old", "value": "true"}]}
        )
    ],
    "undone": [deployment("web", 4, annotations=UNREADY_ON_TWIN)],
    "clients": [*with_own_disk("db", annotations=UNREADY_ON_TWIN), deployment("client", 2)],
    "tolerant": [deployment("network", 1, strategy="Recreate", spec=TOLERANT | {"nodeSelector": {"for": "main"}})],
    "capped": [deployment("lone", 1)],
    "batch": [definition("Pipeline"), PIPELINE, DRIVER, owned_pod("executor", DRIVER, spec=NEVER)],
    "primary": [
        stateful_set("pg", 2),
        budget("pg", min_available=1, selector={"matchLabels": {"app": "pg", "role": "primary"}}),
    ],
    "operated": [definition("Cache"), CACHE, *CACHE_PODS],
    "zones": [
        *(stateful_set(f"zone-{letter}", 1, labels={"part": "ingester"}) for letter in "abc"),
        budget("ingester", max_unavailable=1, selector={"matchLabels": {"part": "ingester"}}),
    ],
    "staged": [stateful_set("search", 2, updateStrategy={"type": "OnDelete"})],
    "floating": [stateful_set("db", 2, spec={"containers": [{"name": "db", "image": "example.invalid/db:latest"}]})],
    "preferring": [deployment("web", 2, spec={"affinity": PREFERS})],
    "gateway": [deployment("site", 2), service("site"), GATEWAY],
}


def switch_over_on_a_cordon(admin):
    """As an operator does that owns none of its pods. It takes only a Ready replica on an open node."""
    pods = admin.ready("primary")
    if len(pods) == 2:
        replica, primary = sorted(pods, key=lambda pod: "role" in pod.labels)
        if admin.is_cordoned(primary.node) and replica.pool == TWIN:
            admin.patch(replica.path, {"metadata": {"labels": {"role": "primary"}}})
            admin.patch(primary.path, {"metadata": {"labels": {"role": None}}})


def during_the_move(admin, run):
    def keep_the_cache_up():
        there = {pod.name for stopping in (False, True) for pod in admin.pods("operated", stopping=stopping)}
        if gone := [pod for pod in CACHE_PODS if pod["metadata"]["name"] not in there]:
            admin.apply(*within("operated", CACHE, *gone))

    run.meanwhile += [keep_the_cache_up, lambda: switch_over_on_a_cordon(admin)]

    run.until(lambda: admin.pods("undone", pool=TWIN), "the first replacement")
    deploy_a_bad_image(admin, "undone", "web")
    run.until(lambda: admin.crashing("undone"), "the bad template to crash")
    run.until_waiting_for("Deployment/undone/web", "It is rolling out")
    admin.kubectl("-n", "undone", "rollout", "undo", "deployment/web")
    run.meanwhile.append(lambda: admin.start_held_pods("undone"))

    run.until_waiting_for("Pipeline/batch/etl", "has not finished")
    for pod in admin.pods("batch"):
        admin.annotate(pod, behaves(run_seconds=0))

    (database,) = run.until(lambda: admin.pods("clients", "db", pool=TWIN), "the database to move")
    clients = admin.ready("clients", "client", pool=TWIN)
    admin.crash(*clients)
    run.until_failing("Deployment/clients/client")
    admin.mend(*clients)
    run.until(lambda: len(admin.ready("clients")) == 2, "the clients to recover")
    admin.mend(database)
    run.until_soaking()
    run.meanwhile.clear()


def during_the_soak(app, admin, run):
    """How long the failures last depends on the machine, so they get a long grace, which is cut once they are over."""
    app.change_policy(failureGrace="5m")
    admin.kubectl("-n", "operated", "delete", "cache", "cache")
    admin.kubectl("-n", "operated", "delete", "pods", "--all")

    crashing = [admin.ready("passing", "web")[0], *admin.ready("both")]
    pulling = admin.ready("passing", "pulled")[0]
    admin.crash(*crashing)
    admin.annotate(pulling, behaves(fails_on_version="*", failure="image-pull"))
    for name in ("passing/web", "passing/pulled", "both/web"):
        run.until_failing(f"Deployment/{name}")
    admin.mend(*crashing, pulling)
    run.until(lambda: not (admin.unready("passing") or admin.unready("both")), "them to recover")
    app.change_policy(soak="0s", failureGrace="0s")


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    manifests = [each for name, own in CASES.items() for each in within(name, *own)]
    with started(tmp_path_factory.mktemp("harmless"), POOLS, manifests) as (app, admin):
        admin.kubectl("-n", "primary", "label", "pod", "pg-0", "role=primary")
        admin.kubectl("-n", "staged", "set", "image", "statefulset/search", "app=example.invalid/app:2")
        # Kubernetes can miss a pod that is created along with its quota, and recounts only after five minutes.
        admin.apply(quota("ceiling", {"pods": "1"}, namespace="capped"))
        eventually(lambda: "ceiling" in admin.refusal_of_a_pod("capped"), "the quota to be counted")
        with Watcher(app.sandbox.kubeconfig("aks")) as watcher:
            run = app.upgrade(soak=LONG_SOAK, failureGrace="10s")
            during_the_move(admin, run)
            watcher.catch_up()
            violated = {each.name for each in watcher.violations()}
        during_the_soak(app, admin, run)
        yield SimpleNamespace(app=app, admin=admin, answer=run.ends(State.DONE), violated=violated)


def test_the_old_pool_is_gone_and_nothing_is_halted(upgraded):
    assert (upgraded.app.pools(), upgraded.app.halt()) == ({"sys", "old", TWIN}, None)
    assert not findings(upgraded.answer, "blocker") | findings(upgraded.answer, "unknown")


def test_every_workload_is_whole_on_the_twin(upgraded):
    for name in CASES.keys() - {"both"}:
        replicas = sum(each.get("spec", {}).get("replicas", 0) for each in CASES[name])
        assert upgraded.admin.placed(name) == [TWIN] * replicas, name
    assert upgraded.admin.placed("both") == ["old", TWIN]


def test_only_the_clients_that_crashed_went_below_their_budget_in_the_move(upgraded):
    assert upgraded.violated == {"Deployment/clients/client"}


WARNINGS = {
    ("will-be-down", "StatefulSet/clients/db"): "it is a StatefulSet",
    ("will-be-down", "Deployment/capped/lone"): "ceiling",
    ("will-be-down", "Deployment/tolerant/network"): "Recreate",
    ("tolerates-fence", "Deployment/tolerant/network"): "poolshift/retiring",
    ("long-job", "Pipeline/batch/etl"): "restartPolicy Never",
    ("long-job", "Pod/batch/driver"): "the driver of 1 pod",
    ("operator-moves-pod", "StatefulSet/primary/pg"): "PodDisruptionBudget pg allows no eviction",
    ("budget-never-allows", "StatefulSet/primary/pg"): "operator",
    ("pending-revision", "StatefulSet/staged/search"): "example.invalid/app:2",
    ("on-delete", "StatefulSet/staged/search"): "OnDelete",
    ("exclusion-lost", "Deployment/preferring/web"): "userblue",
    ("mutable-tag", "StatefulSet/floating/db"): "latest",
    ("load-balancer", "Deployment/gateway/site"): "Application Gateway",
}


def test_each_case_is_warned_of_with_its_cause_and_nothing_else_is(upgraded):
    warnings = findings(upgraded.answer, "warning")
    assert warnings.keys() == WARNINGS.keys()
    assert [warnings[key].message for key, words in WARNINGS.items() if words not in warnings[key].message] == []


def test_a_pod_that_tolerates_every_no_schedule_taint_moves_at_the_first_try(upgraded):
    assert len(upgraded.admin.evictions("tolerant")) == 1


def test_a_driver_and_its_executor_are_left_to_finish(upgraded):
    assert upgraded.admin.evictions("batch") == []


def test_the_replica_goes_before_the_primary(upgraded):
    assert [each.pod for each in upgraded.admin.evictions("primary")] == ["pg-1", "pg-0"]
