"""How fast pods move, in what order, and what the nodes show meanwhile."""

import pytest

from poolshift.model.api.answer import State
from tests.memory.manifests import (
    behaves,
    budget,
    claim,
    deployment,
    live_pool,
    mounts,
    service,
    stateful_set,
    webhook,
    zonal_volume,
)
from tests.simulation.moves import (
    LIVE,
    TWIN,
    blocked,
    cluster,
    control,
    deleted_pools,
    evictions,
    finding,
    on_first_eviction,
    peak,
    run_until_soaking,
    waive,
    with_twin,
    writes,
)
from tests.simulation.shop import FENCE, FLOORS, SHOP, cordoned, done, fenced, lowest

pytestmark = pytest.mark.slow


class TestBudgets:
    @pytest.mark.parametrize(("replicas", "floor"), [(2, 1), (3, 2), (7, 6), (8, 6), (11, 9), (12, 9)])
    def test_the_implicit_budget_is_a_quarter_rounded_down_and_is_used_in_full(self, replicas, floor):
        world = with_twin(deployment("web", replicas))
        done(world, "migrate")
        assert world.watcher.lowest("web") == floor
        assert world.kube.pools_of("web") == {TWIN}
        assert len(world.watcher.evictions) == world.watcher.ready("web") == replicas

    def test_a_stateful_set_moves_one_pod_at_a_time_however_large(self):
        world = with_twin(stateful_set("db", 8, podManagementPolicy="Parallel"))
        done(world, "migrate")
        assert (world.watcher.lowest("db"), len(world.watcher.evictions)) == (7, 8)

    @pytest.mark.parametrize(
        ("limit", "floor"),
        [
            ({"max_unavailable": 1}, 9),
            ({"max_unavailable": "25%"}, 7),
            ({"min_available": "55%"}, 6),
            ({"min_available": 4}, 4),
            ({"max_unavailable": "100%"}, 1),
        ],
    )
    def test_a_disruption_budget_is_used_in_full_but_never_for_the_last_pod(self, limit, floor):
        world = with_twin(deployment("web", 10), budget("web", **limit))
        done(world, "migrate")
        assert world.watcher.lowest("web") == floor

    @pytest.mark.parametrize("budgets", [[], [budget("web", max_unavailable=1)]], ids=["implicit", "explicit"])
    def test_a_replacement_counts_only_after_min_ready_seconds(self, budgets):
        world = with_twin(deployment("web", 3, min_ready_seconds=30), *budgets)
        done(world, "migrate")
        first, second, third = (each.at for each in world.watcher.evictions)
        assert min(second - first, third - second) >= 34

    def test_workloads_that_share_a_budget_share_its_room(self):
        shop = {"tier": "shop"}
        shared = budget("shop", max_unavailable=2, selector={"matchLabels": shop})
        world = with_twin(deployment("web", 8, labels=shop), deployment("cart", 8, labels=shop), shared)
        away = peak(world, lambda: 16 - world.watcher.ready("web") - world.watcher.ready("cart"))
        done(world, "migrate")
        assert away == [2]

    def test_the_surge_of_a_restart_is_not_spent_from_a_shared_budget(self):
        shop = {"tier": "shop"}
        lone = deployment("lone", 1, labels=shop, min_ready_seconds=12)
        shared = budget("shop", min_available=8, selector={"matchLabels": shop})
        world = with_twin(lone, deployment("web", 8, labels=shop), shared)
        away = peak(world, lambda: 9 - world.watcher.ready("web") - world.watcher.ready("lone"))
        done(world, "migrate")
        assert away == [1]

    def test_pods_that_a_budget_leaves_out_get_the_implicit_one(self):
        first = {"matchLabels": {"apps.kubernetes.io/pod-index": "0"}}
        world = with_twin(stateful_set("db", 4), budget("db", max_unavailable=4, selector=first))
        done(world, "migrate")
        assert world.watcher.lowest("db") == 3

    def test_a_budget_over_part_of_a_workload_counts_only_that_part(self):
        part = {"matchExpressions": [{"key": "apps.kubernetes.io/pod-index", "operator": "In", "values": ["0", "1"]}]}
        db = stateful_set("db", 4, min_ready_seconds=30, podManagementPolicy="Parallel")
        world = with_twin(db, budget("db", min_available=1, selector=part))
        done(world, "migrate")
        first, second = (each.at for each in world.watcher.evictions if each.pod.endswith(("db-0", "db-1")))
        assert second - first >= 34

    def test_a_pod_that_fails_by_itself_uses_up_the_implicit_budget(self):
        world = with_twin(deployment("web", 4), pools=[live_pool(count=4)])
        on_first_eviction(world, lambda: world.kube.fail_node(world.kube.nodes(LIVE)[-1].name))
        world.request("migrate")
        assert [each.was_ready for each in world.watcher.evictions] == [True, False, True, True]
        assert world.watcher.lowest("web") == 2
        assert world.watcher.evictions[2].at >= world.watcher.evictions[1].at + 5

    def test_unready_pods_go_at_once_and_cost_no_budget(self):
        world = with_twin(deployment("old", 8, annotations=behaves(fails_on_version="1.32")))
        done(world, "migrate")
        assert len({each.at for each in world.watcher.evictions}) == 1
        assert (len(world.watcher.evictions), world.kube.pools_of("old")) == (8, {TWIN})

    def test_budgets_that_come_to_overlap_block_without_retries_while_the_rest_moves(self):
        world = with_twin(*SHOP)
        on_first_eviction(world, lambda: world.kube.apply(budget("also", app="cart", max_unavailable=1)))
        message = blocked(world.request("migrate"), "budgets-overlap", "Deployment/default/cart")
        assert "default/also" in message
        assert "default/cart" in message
        assert len(writes(world, "evict", "cart")) <= 2
        assert world.kube.pools_of("web") == {TWIN}

    def test_a_budget_tightened_to_nothing_blocks_and_is_not_edited(self):
        world = with_twin(stateful_set("db", 3))
        on_first_eviction(world, lambda: world.kube.apply(budget("db", max_unavailable=0)))
        blocked(world.request("migrate"), "budget-never-allows", "StatefulSet/default/db")
        assert (len(world.watcher.evictions), world.watcher.pod_deletions) == (1, [])
        assert world.kube.get("PodDisruptionBudget", "db").spec.max_unavailable == "0"


class TestPace:
    @pytest.mark.parametrize(("workloads", "cap"), [(30, 20), (60, 30)])
    def test_no_more_than_a_quarter_of_the_pods_start_at_once(self, workloads, cap):
        world = with_twin(*(deployment(f"app{n}", 2) for n in range(workloads)), pools=[live_pool(count=5)])
        away = peak(world, lambda: 2 * workloads - sum(map(world.watcher.ready, world.watcher.lowest_ready)))
        done(world, "migrate")
        assert away == [cap]

    def test_the_longest_chain_starts_first_and_never_waits_for_the_cap(self):
        short = (deployment(f"app{n}", 2) for n in range(30))
        world = with_twin(*short, deployment("zlong", 7), pools=[live_pool(count=5)])
        done(world, "migrate")
        assert world.watcher.evictions[0].workload == "Deployment/default/zlong"
        chain = evictions(world, "zlong")
        assert chain[-1].at - chain[0].at < 6 * 5.2
        assert world.watcher.evictions[-1] == chain[-1]

    def test_the_time_does_not_grow_with_the_nodes(self):
        def seconds(nodes):
            world = with_twin(*(deployment(f"app{n}", 5) for n in range(6)), pools=[live_pool(count=nodes)])
            done(world, "migrate")
            return world.watcher.evictions[-1].at - world.watcher.evictions[0].at

        assert seconds(30) == pytest.approx(seconds(2), abs=0.1) == pytest.approx(20, abs=1)

    def test_several_pools_are_one_job_with_one_budget_for_each_workload(self):
        world = with_twin(deployment("web", 8), pools=[live_pool(), live_pool("batch")])
        seen = []
        on_first_eviction(world, lambda: seen.extend(fenced(world, LIVE) + fenced(world, "batch")))
        done(world, "migrate")
        assert seen == [True] * 6
        assert (world.watcher.lowest("web"), len(world.watcher.evictions)) == (6, 8)
        assert world.kube.pools_of("web") <= {TWIN, "batchb"}


class TestOrder:
    def test_backends_of_the_api_server_go_first_and_singly(self):
        api_service = {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": "v1.example.invalid"},
            "spec": {"service": {"namespace": "default", "name": "metrics"}},
        }
        backends = [deployment("hook", 8), service("hook"), webhook("hook")]
        backends += [deployment("metrics", 8), service("metrics"), api_service]
        world = with_twin(deployment("web", 8), *backends)
        done(world, "migrate")
        assert lowest(world, "hook", "metrics", "web") == {"hook": 7, "metrics": 7, "web": 6}
        assert evictions(world, "web")[0].at >= max(evictions(world, each)[-1].at for each in ("hook", "metrics")) + 5

    def test_a_lone_backend_starts_first_before_anything_is_evicted(self):
        world = with_twin(deployment("web", 4), deployment("hook", 1), service("hook"), webhook("hook"))
        seen = []
        on_first_eviction(world, lambda: seen.extend(pod.is_ready for pod in world.kube.pods("hook", pool=TWIN)))
        done(world, "migrate")
        assert (seen, world.watcher.lowest("hook")) == ([True], 1)

    def test_system_services_and_abruptly_balanced_pods_move_singly(self):
        balanced = service("edge", type="LoadBalancer", externalTrafficPolicy="Local")
        world = with_twin(deployment("coredns", 8, namespace="kube-system"), deployment("edge", 8), balanced)
        done(world, "migrate")
        assert lowest(world, "coredns", "edge") == {"coredns": 7, "edge": 7}

    def test_what_must_go_down_goes_last_and_its_downtime_is_reported(self):
        world = with_twin(stateful_set("db", 1, annotations=behaves(start_seconds=40)), deployment("web", 4))
        answer = done(world, "migrate")
        assert evictions(world, "db")[0].at >= evictions(world, "web")[-1].at + 5
        downtime = finding(answer, "downtime")
        assert downtime.object == "StatefulSet/default/db"
        assert downtime.message in {"It had no Ready pod for 40s.", "It had no Ready pod for 41s."}
        assert [each.code for each in answer.findings].count("downtime") == 1

    def test_downtime_does_not_include_a_pause(self):
        world = with_twin(stateful_set("db", 1))
        on_first_eviction(world, lambda: world.upload("pause", None))
        assert world.request("migrate").state is State.PAUSED
        world.run_for(600)
        assert finding(control(world, "resume"), "downtime").message[-4:] in {" 5s.", " 6s."}

    def test_only_one_lone_replica_goes_down_until_the_twin_has_run_a_pod(self):
        world = with_twin(*(stateful_set(name, 1) for name in "abc"))
        done(world, "migrate")
        first, second, third = (each.at for each in world.watcher.evictions)
        assert first + 5 <= second == third


class TestNodes:
    def test_a_node_is_cordoned_only_once_it_is_empty(self):
        world = with_twin(*SHOP)
        in_use = []
        world.kube.on_cordon(lambda node: in_use.extend(p for p in world.kube.pods() if p.node == node.name))
        done(world, "migrate")
        assert [pod.labels["app"] for pod in in_use] == ["logs"] * 3
        assert cordoned(world, LIVE) == fenced(world, LIVE) == [True] * 3
        assert lowest(world) == FLOORS
        assert evictions(world, "logs") == []

    @pytest.mark.parametrize("way_out", ["rollback", "stop"])
    def test_a_cordon_that_a_person_set_stays(self, way_out):
        world = with_twin(*SHOP)
        world.kube.cordon(world.kube.nodes(LIVE)[2].name)
        on_first_eviction(world, lambda: world.upload(way_out, None))
        assert world.request("migrate").state.has_ended
        assert cordoned(world, LIVE) == [False, False, True]
        assert fenced(world, LIVE) == [False] * 3

    def test_a_node_that_joins_during_the_move_is_fenced_before_it_takes_a_pod(self):
        world = with_twin(deployment("web", 7, annotations=behaves(start_seconds=20)))
        on_first_eviction(world, lambda: world.kube.add_node(LIVE))
        done(world, "migrate")
        assert fenced(world, LIVE) == cordoned(world, LIVE) == [True] * 4
        assert len(world.watcher.evictions) == 7

    def test_a_node_that_joins_during_the_soak_is_fenced(self):
        world = cluster(*SHOP)
        run_until_soaking(world)
        world.kube.add_node(LIVE)
        world.run_for(20)
        assert fenced(world, LIVE) == [True] * 4

    def test_pods_that_reach_a_late_node_before_its_fence_are_moved_too(self):
        world = cluster(deployment("web", 4))
        name = run_until_soaking(world)
        world.kube.machines.boot_seconds = 0
        world.kube.add_node(LIVE)
        world.kube.scale("web", 5)
        world.kube.apply(deployment("new", 1))
        world.run_for(0.1)
        assert LIVE in world.kube.pools_of("web") | world.kube.pools_of("new")
        world.kube.machines.boot_seconds = 30
        assert world.outcome(name).state is State.DONE
        assert deleted_pools(world) == [(LIVE, [])]

    def test_the_sweep_fences_a_node_that_joins_between_actions(self):
        world = with_twin(*SHOP)
        done(world, "migrate")
        late = world.kube.add_node(LIVE)
        world.run_for(310)
        assert world.kube.get("Node", late).has_taint(FENCE)


class TestVolumes:
    def test_a_disk_follows_its_pod_and_the_pool_goes_only_once_it_is_detached(self):
        disk = zonal_volume("data", claim="data"), claim("data")
        world = cluster(*disk, stateful_set("db", 1, spec=mounts("data")), policy="defaults: {soak: 0s}")
        attached = []
        world.when(lambda: deleted_pools(world), lambda: attached.extend(world.kube.list("VolumeAttachment")))
        done(world, "upgrade")
        assert [each.spec.node_name for each in attached] == [world.kube.pods("db")[0].node]
        assert world.kube.pools_of("db") == {TWIN}


class TestProgress:
    def test_the_record_shows_the_count_the_time_left_and_what_is_waited_for(self):
        world = with_twin(deployment("cart", 6), budget("cart", max_unavailable=1), deployment("web", 2))
        seen = []
        on_first_eviction(
            world, lambda: [world.at(at, lambda: seen.append(world.record().run.progress)) for at in (4, 19)]
        )
        answer = done(world, "migrate")
        early, late = seen
        assert (early.moved, early.total, late.moved, late.total) == (0, 8, 5, 8)
        assert (early.seconds_left, late.seconds_left) == (30, 15)
        assert [each.object for each in early.waiting_for] == ["Deployment/default/cart", "Deployment/default/web"]
        (slow,) = late.waiting_for
        assert "PodDisruptionBudget/default/cart allows no eviction with 5 of 6 pods available" in slow.reason
        assert "Moved 8 pods" in answer.message

    def test_the_record_keeps_up_while_every_look_leads_to_an_eviction(self):
        apps = (deployment(f"app{n}", 7, annotations=behaves(start_seconds=2 + n / 7)) for n in range(7))
        world = with_twin(*apps)
        seen = []
        on_first_eviction(world, lambda: world.at(10, lambda: seen.append(world.record().run.progress)))
        done(world, "migrate")
        assert seen[0].moved >= 14
        assert not any("refused" in each.reason for each in seen[0].waiting_for)


class TestAlreadyUnhealthy:
    def test_a_workload_that_is_short_of_pods_keeps_the_rest_until_that_is_waived(self):
        apart = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "topology.kubernetes.io/region"}
        spec = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}}
        world = cluster(deployment("web", 2, spec=spec))
        ref = "Deployment/default/web"
        done(world, "create", waivers=waive("does-not-fit", ref))
        blocked(world.request("migrate", waivers=waive("does-not-fit", ref)), "already-unhealthy", ref)
        assert world.watcher.evictions == []
        assert control(world, "resume", waivers=waive("already-unhealthy", ref)).state is State.DONE
        assert world.kube.pools_of("web") == {TWIN}


def test_a_pod_that_becomes_ready_during_the_move_is_owed_like_the_others():
    world = with_twin(deployment("web", 3), pod_start_seconds=20, operation_seconds=2)
    world.kube.scale("web", 4)
    done(world, "migrate")
    assert world.watcher.ready("web") == 4
