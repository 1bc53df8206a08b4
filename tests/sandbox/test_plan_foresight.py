"""What the checks foresee is held against what Kubernetes then does. Each test has a pool of its own."""

import json
import subprocess
from datetime import UTC, datetime

import pytest

from poolshift.bootstrap import ports_for
from poolshift.engine.client import Client
from poolshift.engine.planner.plans import plan
from poolshift.model.api.answer import State
from poolshift.model.azure.cluster_id import ClusterId
from poolshift.parsing import read_request
from poolshift.sandbox import Sandbox
from tests.memory.manifests import IMAGE, claim, daemon_set, deployment, pool, stateful_set, system_pool, zonal_volume
from tests.sandbox.scenarios import NEW, cluster, kubectl_of, scenario
from tests.sandbox.waiting import eventually
from tests.unit.planning.preflight.checks.contexts import commands
from tests.unit.planning.preflight.scheduling.specs import node_affinity, requesting, rule, selecting

pytestmark = pytest.mark.sandbox

FAMILY = "standardESv5Family"
STAGED = "example.invalid/app:2"
SHARDS = [f"data-shard-{ordinal}" for ordinal in range(6)]


def own_pool(name, count=1, **properties):
    return pool(name, count, nodeLabels={"for": name}, **properties)


def only_on(name):
    return selecting("for", name)


POOLS = [
    system_pool(),
    own_pool("pci"),
    own_pool("grows", 2, vmSize="Standard_E4s_v5", enableAutoScaling=True, minCount=1, maxCount=4),
    own_pool("disks", vmSize="Standard_D4s_v3"),
    own_pool("staged"),
]
MANIFESTS = [
    daemon_set("scanner", spec=node_affinity([rule("agentpool", "NotIn", "pci")])),
    deployment("large", 2, spec=only_on("grows") | requesting(cpu="3")),
    *(each for name in SHARDS for each in (zonal_volume(name), claim(name))),
    stateful_set(
        "shard",
        len(SHARDS),
        spec=only_on("disks"),
        podManagementPolicy="Parallel",
        volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}],
    ),
    stateful_set("manual", 2, spec=only_on("staged"), updateStrategy={"type": "OnDelete"}),
    stateful_set("canary", 2, spec=only_on("staged"), updateStrategy={"rollingUpdate": {"partition": 2}}),
    deployment("paused", 2, spec=only_on("staged")),
]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    # The quota holds the two nodes of `grows`, and one more.
    own = scenario(cluster(agentPools=POOLS, manifests=MANIFESTS), operation_seconds=0.2, quota={FAMILY: 12})
    with Sandbox(own, tmp_path_factory.mktemp("foresight")) as sandbox:
        sandbox.arm.stop_throttling()  # These tests plan again and again, faster than AKS allows.
        yield sandbox


def kubectl(sandbox, *words):
    return subprocess.run([*kubectl_of(sandbox), *words], capture_output=True, text=True, check=True).stdout


def delete_pods(sandbox, *apps):
    """kubectl would wait by name, and so for ever if a StatefulSet is quick to use the name again."""
    kubectl(sandbox, "delete", "pods", "--wait=false", "-l", f"app in ({','.join(apps)})")


def pods(sandbox, app):
    listed = json.loads(kubectl(sandbox, "get", "pods", "-l", f"app={app}", "-o", "json"))["items"]
    return [pod for pod in listed if "deletionTimestamp" not in pod["metadata"]]


def running(sandbox, app, count):
    def look():
        found = [pod for pod in pods(sandbox, app) if pod["status"]["phase"] == "Running"]
        return len(found) == count and found

    return eventually(look, f"{count} pods of {app}", pause=0.3)


def request(name, changes=None, **keys):
    named = {"clusterName": "aks", "resourceGroup": "rg", "action": "create", "targetVersion": NEW, "nodePools": [name]}
    return json.dumps(named | ({"poolChanges": {name: changes}} if changes else {}) | keys).encode()


def azure(sandbox):
    cluster_id = ClusterId.of(sandbox.env["POOLSHIFT_SUBSCRIPTION_ID"], "rg", "aks")
    return ports_for(sandbox.env).azure.aks(cluster_id), cluster_id


def foreseen(sandbox, code, body):
    """The plan's findings under one code, by the name of their object."""
    found = plan(*azure(sandbox), read_request(body), datetime.now(UTC)).findings
    return {finding.object.rpartition("/")[2]: finding for finding in found if finding.code == code}


def answer_to(sandbox, body):
    client = Client(ports_for(sandbox.env))
    name = client.submit(body)

    def look():
        sandbox.check()
        answer = client.answer(name)
        return answer and (answer.state.has_ended or answer.state.needs_person) and answer

    return eventually(look, "the answer", pause=0.25)


def refusal_of(sandbox, body):
    """The one blocker for which it is refused, with Azure left as it was."""
    aks, _ = azure(sandbox)
    before = aks.cluster().version, {each.name for each in aks.pools()}
    answer = answer_to(sandbox, body)
    assert answer.state is State.REFUSED, answer.message
    assert (aks.cluster().version, {each.name for each in aks.pools()}) == before
    (blocker,) = (finding for finding in answer.findings if finding.severity == "blocker")
    return blocker


def waiving(finding):
    return [{"code": finding.code, "object": finding.object}]


def test_a_twin_with_no_quota_to_grow_is_refused_before_it_is_built_and_before_pods_move(sandbox):
    running(sandbox, "large", 2)
    blocker = refusal_of(sandbox, request("grows", {"count": 1}, action="upgrade"))
    assert (blocker.code, blocker.object) == ("does-not-fit", "Deployment/default/large")
    assert f"the quota {FAMILY} leaves 0 vCPUs" in blocker.message
    assert "value=16" in blocker.fix

    assert answer_to(sandbox, request("grows", {"count": 1}, waivers=waiving(blocker))).state is State.DONE
    assert FAMILY in refusal_of(sandbox, request("grows", action="migrate")).message


def test_an_exclusion_by_name_is_lost_on_the_twin_until_the_fix_lists_it(sandbox):
    def on_twin():
        return [pod for pod in pods(sandbox, "scanner") if "-pcib-" in pod["spec"].get("nodeName", "")]

    blocker = refusal_of(sandbox, request("pci"))
    assert (blocker.code, blocker.object) == ("exclusion-lost", "DaemonSet/default/scanner")

    assert answer_to(sandbox, request("pci", waivers=waiving(blocker))).state is State.DONE
    eventually(on_twin, "the excluded pod on the twin", pause=0.3)

    ((_, *words, change),) = commands(blocker)
    kubectl(sandbox, *words, json.dumps(change))
    eventually(lambda: not on_twin(), "the excluded pod to leave the twin", pause=0.3)
    assert foreseen(sandbox, "exclusion-lost", request("pci", action="migrate")) == {}


def test_the_scheduler_leaves_out_as_many_pods_as_were_foreseen_for_their_disks(sandbox):
    running(sandbox, "shard", 6)
    smaller = {"vmSize": "Standard_D2s_v3"}
    assert foreseen(sandbox, "does-not-fit", request("disks", smaller | {"count": 2})) == {}
    blocker = refusal_of(sandbox, request("disks", smaller))
    assert (blocker.code, blocker.object) == ("does-not-fit", "StatefulSet/default/shard")
    assert "data disks that its VM size can attach, which leaves 2 of its pods" in blocker.message

    assert answer_to(sandbox, request("disks", smaller, waivers=waiving(blocker))).state is State.DONE
    kubectl(sandbox, "cordon", "-l", "agentpool=disks")
    delete_pods(sandbox, "shard")

    def are_two_refused():
        conditions = [each for pod in pods(sandbox, "shard") for each in pod["status"].get("conditions", ())]
        return sum("exceed max volume count" in each.get("message", "") for each in conditions) == 2

    eventually(are_two_refused, "the scheduler's refusals", pause=0.3)
    assert all("-disksb-" in pod["spec"]["nodeName"] for pod in running(sandbox, "shard", 4))


def test_pods_come_back_on_the_template_that_was_foreseen(sandbox):
    apps = {"manual": "statefulset", "canary": "statefulset", "paused": "deployment"}
    for app in apps:
        running(sandbox, app, 2)
    kubectl(sandbox, "rollout", "pause", "deployment/paused")
    assert foreseen(sandbox, "pending-revision", request("staged")) == {}

    kubectl(sandbox, "set", "image", *(f"{kind}/{app}" for app, kind in apps.items()), f"app={STAGED}")

    def all_three():
        found = foreseen(sandbox, "pending-revision", request("staged"))
        return found.keys() == apps.keys() and found

    found = eventually(all_three, "the controllers to see the new templates", pause=0.3)
    assert {finding.severity for finding in found.values()} == {"warning"}
    assert (
        f"manual-0 and manual-1 will come back on that template, with {STAGED} for {IMAGE}" in found["manual"].message
    )
    assert "canary-0 and canary-1 will come back unchanged" in found["canary"].message
    assert "come back as they are" in found["paused"].message

    delete_pods(sandbox, *apps)
    images = {app: {pod["spec"]["containers"][0]["image"] for pod in running(sandbox, app, 2)} for app in apps}
    assert images == {"manual": {STAGED}, "canary": {IMAGE}, "paused": {IMAGE}}
