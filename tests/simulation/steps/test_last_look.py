"""Nothing in use is deleted, whether the pool is the live one or, in a rollback, the twin."""

import pytest

from poolshift.model.api.answer import State
from tests.memory.manifests import behaves, budget, deployment, local_volume, pod
from tests.simulation.moves import (
    LIVE,
    TWIN,
    blocked,
    cluster,
    control,
    deleted_pools,
    run_until_ended,
    waive,
    with_twin,
)
from tests.simulation.shop import codes, cordoned, done, fenced

pytestmark = pytest.mark.slow

WEB = deployment("web", 4)
both_ways = pytest.mark.parametrize("pool", [LIVE, TWIN], ids=["upgrade", "rollback"])


def at_the_last_moment(pool, meddle):
    """Start a run that is to delete `pool`, and call `meddle(world, node)` once its pods have left."""
    world = cluster(WEB, policy="defaults: {soak: 0s, startTimeout: 2m}")
    if pool == TWIN:
        done(world, "create", "migrate")

    def has_been_moved():
        run = world.record().run
        return run and any(result.startswith("Moved") for result in run.results) and run.id != earlier

    earlier = (record := world.record()) and record.run.id
    world.when(
        lambda: world.kube.nodes(pool) and all(cordoned(world, pool)) and has_been_moved(),
        lambda: meddle(world, world.kube.nodes(pool)[0].name),
    )
    return world, world.upload("upgrade") if pool == LIVE else world.upload("rollback", None)


def attachment(node):
    spec = {"attacher": "disk.csi.azure.com", "nodeName": node, "source": {"persistentVolumeName": "disk"}}
    return {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": "csi-1"}, "spec": spec}


@both_ways
def test_a_bare_pod_keeps_the_pool_until_it_is_waived(pool):
    world, name = at_the_last_moment(pool, lambda world, node: world.kube.apply(pod("debug", spec={"nodeName": node})))
    blocked(world.outcome(name), "bare-pod", "Pod/default/debug")
    assert deleted_pools(world) == []
    assert control(world, "resume", waivers=waive("bare-pod", "Pod/default/debug")).state.has_ended
    assert deleted_pools(world) == [(pool, ["debug"])]


@both_ways
def test_data_on_a_node_keeps_the_pool_even_if_it_is_waived(pool):
    world, name = at_the_last_moment(pool, lambda world, node: world.kube.apply(local_volume("data", node)))
    blocked(world.outcome(name), "data-on-node", "PersistentVolume/data")
    answer = control(world, "resume", waivers=waive("data-on-node", "PersistentVolume/data"))
    assert "neverWaive" in blocked(answer, "data-on-node", "PersistentVolume/data")
    assert deleted_pools(world) == []


@both_ways
def test_an_attached_volume_keeps_the_pool_until_it_is_detached(pool):
    world, name = at_the_last_moment(pool, lambda world, node: world.kube.apply(attachment(node)))
    blocked(world.outcome(name), "volume-attached", "PersistentVolume/disk")
    assert deleted_pools(world) == []
    world.kube.delete("VolumeAttachment", "csi-1")
    run_until_ended(world, name)
    assert deleted_pools(world) == [(pool, [])]


@both_ways
def test_the_pool_stays_until_what_was_ready_on_it_is_ready_elsewhere(pool):
    ready = []

    def restart_a_pod(world, _node):
        world.kube.delete("Pod", world.kube.pods("web")[0].name)
        world.when(lambda: deleted_pools(world), lambda: ready.append(world.watcher.ready("web")))

    world, name = at_the_last_moment(pool, restart_a_pod)
    assert world.outcome(name).state.has_ended
    assert ready == [4]


@both_ways
def test_pods_on_a_node_that_joined_late_are_moved_before_the_pool_goes(pool):
    def crowd_a_new_node(world, _node):
        world.kube.machines.boot_seconds = 0
        world.kube.add_node(pool)
        world.kube.scale("web", 5)
        world.run_for(6)
        assert pool in world.kube.pools_of("web")

    world, name = at_the_last_moment(pool, crowd_a_new_node)
    assert world.outcome(name).state.has_ended
    assert (deleted_pools(world), world.watcher.ready("web")) == ([(pool, [])], 5)


@both_ways
def test_a_look_that_is_not_permitted_is_not_a_pass(pool):
    world, name = at_the_last_moment(pool, lambda world, _node: world.kube.deny("VolumeAttachment"))
    assert "volumeattachments" in world.outcome(name).message
    assert deleted_pools(world) == []


def test_delete_fences_and_cordons_again_before_it_looks():
    world = with_twin(WEB)
    done(world, "migrate")
    world.kube.uncordon(world.kube.nodes(LIVE)[0].name)
    world.kube.add_node(LIVE)
    seen = []
    world.when(
        lambda: fenced(world, LIVE) == cordoned(world, LIVE) == [True] * 4, lambda: seen.append(deleted_pools(world))
    )
    done(world, "delete")
    assert (seen, deleted_pools(world)) == ([[]], [(LIVE, [])])


def test_delete_is_refused_while_a_moved_workload_is_down():
    world = with_twin(deployment("web", 2, annotations=behaves(fails_on_version="1.33", fails_after_seconds=60)))
    done(world, "migrate")
    world.run_for(120)
    answer = world.request("delete")
    assert answer.state in (State.REFUSED, State.BLOCKED)
    assert ("not-ready-elsewhere", "Deployment/default/web") in codes(answer, "blocker")
    assert deleted_pools(world) == []


@both_ways
def test_no_deletion_begins_that_a_waived_pods_budget_would_make_fail(pool):
    def strand_a_pod(world, node):
        world.kube.apply(pod("debug", spec={"nodeName": node}), budget("debug", min_available=1))

    world, name = at_the_last_moment(pool, strand_a_pod)
    blocked(world.outcome(name), "bare-pod", "Pod/default/debug")
    world.run_for(60)
    guard = "budget-blocks-deletion", "PodDisruptionBudget/default/debug"
    blocked(control(world, "resume", waivers=waive("bare-pod", "Pod/default/debug") + waive(*guard)), *guard)
    assert (deleted_pools(world), world.pool(pool).is_ready) == ([], True)
    world.kube.apply(budget("debug", min_available=0))
    run_until_ended(world, name)
    assert (deleted_pools(world), world.pool(pool)) == ([(pool, ["debug"])], None)


@pytest.mark.parametrize(("policy", "state"), [("IfHealthyBudget", State.BLOCKED), ("AlwaysAllow", State.DONE)])
def test_a_waived_pod_that_is_not_ready_is_judged_as_the_eviction_api_would(policy, state):
    def strand_a_pod(world, node):
        failing = pod("debug", spec={"nodeName": node}, annotations=behaves(fails_on_version="*"))
        world.kube.apply(failing, budget("debug", min_available=0, unhealthyPodEvictionPolicy=policy))

    world, name = at_the_last_moment(LIVE, strand_a_pod)
    blocked(world.outcome(name), "bare-pod", "Pod/default/debug")
    world.run_for(60)
    assert control(world, "resume", waivers=waive("bare-pod", "Pod/default/debug")).state is state
    assert {each.status for each in world.arm.operations_so_far()} == {"Succeeded"}
