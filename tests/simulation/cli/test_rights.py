"""A local run checks the rights of whoever is signed in before it changes anything."""

import pytest

from poolshift.engine.errors import TemporaryError
from poolshift.model.kube.kinds import QUOTAS
from tests.memory.kube.port import Kubernetes
from tests.memory.manifests import live_pool
from tests.memory.world import SUBSCRIPTION_ID
from tests.simulation.cli.test_local import SHOP, UPGRADE, Laptop
from tests.unit.cli.shell import quick_world, request_file

pytestmark = pytest.mark.slow

CLUSTERS = "Microsoft.ContainerService/managedClusters"
SUBNET = f"/subscriptions/{SUBSCRIPTION_ID}/resourceGroups/rg/providers/Microsoft.Network/virtualNetworks/net/subnets/a"


@pytest.fixture
def laptop(tmp_path):
    return Laptop(tmp_path)


def withhold(laptop, *actions):
    laptop.world.arm.set_permissions(laptop.world.cluster_id.arm_id, [{"actions": ["*"], "notActions": list(actions)}])


def refused(laptop, *words):
    before = len(laptop.world.writes)
    result = laptop(*words, "--json")
    assert (result.code, result.json["state"], result.json["requestId"]) == (3, "refused", None)
    assert laptop.world.writes[before:] == []
    assert all(check["message"] in result.err for check in result.json["checks"])
    return result.err


def test_all_that_is_missing_is_named_at_once_with_a_role_and_nothing_stays_queued(laptop):
    withhold(laptop, f"{CLUSTERS}/agentPools/delete", "Microsoft.Compute/skus/read")
    laptop.world.kube.deny("evict")

    said = refused(laptop, *UPGRADE)

    assert all(words in said for words in ("agentPools/delete", "Azure Kubernetes Service Contributor Role"))
    assert all(words in said for words in ("skus/read", '"Reader" on the subscription'))
    assert all(words in said for words in ("create pods/eviction", "cluster-admin"))
    assert laptop.runs() == []


def test_a_file_is_checked_too_and_only_for_what_its_own_steps_need(laptop):
    withhold(laptop, f"{CLUSTERS}/agentPools/delete", f"{CLUSTERS}/agentPools/upgradeNodeImageVersion/action")
    laptop.world.kube.deny("evict")

    assert laptop("submit", request_file(laptop.directory, "create")).code == 0
    said = refused(laptop, "submit", request_file(laptop.directory, "migrate"))

    assert ("agentPools/delete" in said, "upgradeNodeImageVersion" in said) == (True, False)


def test_only_a_run_with_extra_nodes_needs_the_actions_on_machines(laptop):
    withhold(laptop, f"{CLUSTERS}/agentPools/machines/read", f"{CLUSTERS}/agentPools/deleteMachines/action")

    said = refused(laptop, *UPGRADE, "--extra-nodes", "1")
    assert all(words in said for words in ("machines/read", "deleteMachines/action", "Contributor Role"))

    result = laptop(*UPGRADE, *laptop.policy())
    assert (result.code, "deleteMachines" in result.err) == (0, False)


def test_the_cluster_need_not_be_writable_if_its_control_plane_stays(laptop):
    withhold(laptop, f"{CLUSTERS}/write")
    laptop.world.arm.release_node_image()
    images = "upgrade", "aks-test", "--to", "node-image", "--yes"

    assert f"{CLUSTERS}/write" in refused(laptop, *UPGRADE)
    assert laptop(*images, *laptop.policy()).code == 0


def test_the_given_policy_decides_which_rights_are_needed(laptop):
    withhold(laptop, f"{CLUSTERS}/agentPools/delete")
    cluster = {"clusterName": "aks-test", "resourceGroup": "rg-test", "pools": {"userblue": {"strategy": "in-place"}}}

    assert laptop(*UPGRADE, *laptop.policy([{"name": "dev", "clusters": [cluster]}])).code == 0


def test_a_linked_resource_counts_only_if_a_pool_that_is_written_names_it(laptop):
    world = laptop.world = quick_world(pools=[live_pool(vnetSubnetID=SUBNET)], manifests=SHOP, host=False)
    world.arm.set_permissions(SUBNET, [{"actions": ["*/read"]}])
    world.arm.release_node_image()
    images = "upgrade", "aks-test", "--to", "node-image", "--yes"

    for words in (UPGRADE, images):
        assert f'"Network Contributor" on {SUBNET}' in refused(laptop, *words)
    assert laptop(*images, "--pool", "sys").code == 0


@pytest.mark.parametrize(
    ("path", "role"),
    [("/usages", "Reader"), ("/kubernetesVersions", "Reader"), ("listClusterUserCredential", "Contributor Role")],
)
def test_a_read_that_azure_refuses_is_a_missing_right_whatever_the_roles_say(laptop, path, role):
    laptop.world.arm.fail_requests(403, "AuthorizationFailed", path=path, times=100)

    assert role in refused(laptop, *UPGRADE)


def test_with_azure_rbac_the_role_inside_the_cluster_is_azures(laptop):
    laptop.world = quick_world(host=False, properties={"aadProfile": {"managed": True, "enableAzureRBAC": True}})
    laptop.world.kube.deny("patch")

    assert "RBAC Cluster Admin" in refused(laptop, *UPGRADE)


def test_optional_rights_only_warn_and_do_so_once(laptop):
    withhold(laptop, "Microsoft.Authorization/locks/read")
    laptop.world.kube.deny(QUOTAS)

    result = laptop(*UPGRADE, *laptop.policy())

    assert (result.code, result.err.count("! Rights in Azure"), result.err.count("! Rights in Kubernetes")) == (0, 1, 1)


@pytest.mark.parametrize("status", [403, 500])
def test_rights_that_cannot_be_read_are_said_to_be_unchecked_and_the_run_goes_on(laptop, monkeypatch, status):
    def unanswered(*_):
        monkeypatch.undo()  # The plan asks too, and cannot do without an answer.
        raise TemporaryError("The Kubernetes API's reply is not an access review.")

    laptop.world.arm.fail_requests(status, "AuthorizationFailed", path="/permissions", times=100)
    monkeypatch.setattr(Kubernetes, "lacks", unanswered)

    result = laptop(*UPGRADE, *laptop.policy())

    assert (result.code, result.err.count("Not checked.")) == (0, 2)


def test_going_on_needs_the_rights_for_what_is_left_and_stopping_needs_no_check(laptop):
    laptop.interrupted(*UPGRADE, *laptop.policy())
    withhold(laptop, f"{CLUSTERS}/write", f"{CLUSTERS}/agentPools/delete")

    for words in (UPGRADE, ("resume", "aks-test"), ("approve", "aks-test", "--gate", "delete")):
        said = refused(laptop, *words)
        assert ("agentPools/delete" in said, f"{CLUSTERS}/write" in said) == (True, False)
    assert laptop("stop", "aks-test").code == 0
