"""Pods that cannot simply be evicted: the move goes on without them, and then blocks with the reason."""

from dataclasses import replace

import pytest

from poolshift.model.api.answer import State
from tests.memory.kube.disruption import Disruption
from tests.memory.manifests import behaves, budget, daemon_set, deployment, job, live_pool, pod, stateful_set
from tests.simulation.moves import (
    LIVE,
    TOLERATES_ALL,
    TWIN,
    bad_on_twin,
    blocked,
    cluster,
    control,
    deleted_pools,
    evictions,
    finding,
    on_first_eviction,
    run_until_ended,
    waive,
    with_twin,
    writes,
)
from tests.simulation.shop import codes, done, fenced, set_policy
from tests.unit.planning.preflight.checks.contexts import commands

pytestmark = pytest.mark.slow

WEB = deployment("web", 4)


def on_live_node(world, name, **options):
    return pod(name, spec={"nodeName": world.kube.nodes(LIVE)[0].name}, **options)


def with_finalizer(workload):
    workload["spec"]["template"]["metadata"]["finalizers"] = ["example.invalid/keep"]
    return workload


class TestJobs:
    def test_a_job_gets_time_to_finish_while_the_rest_moves(self):
        world = cluster(WEB, job("report", run_seconds=500))
        done(world, "create", "migrate")
        assert evictions(world, "report") == []
        assert world.kube.pods("report")[0].status.phase == "Succeeded"
        assert evictions(world, "web")[-1].at < 300 < 500 < world.clock.seconds

    @pytest.mark.parametrize(
        ("workload", "ref"),
        [
            (job("long"), "Job/default/long"),
            (
                deployment("long", 2, annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}),
                "Deployment/default/long",
            ),
        ],
    )
    def test_one_that_outlasts_the_timeout_blocks_until_it_is_waived(self, workload, ref):
        world = with_twin(WEB, workload)
        blocked(world.request("migrate"), "long-job", ref)
        assert 600 <= world.clock.seconds - world.watcher.evictions[0].at + 1 < 610
        assert (evictions(world, "long"), world.kube.pools_of("web")) == ([], {TWIN})
        assert control(world, "resume", waivers=waive("long-job", ref)).state is State.DONE
        assert evictions(world, "long")

    def test_a_blocked_move_goes_on_by_itself_when_the_job_ends(self):
        world = with_twin(job("report", run_seconds=1500))
        name = world.upload("migrate")
        assert world.outcome(name).state is State.BLOCKED
        assert run_until_ended(world, name).state is State.DONE


class TestBarePods:
    def test_one_that_appears_during_the_move_blocks_it_until_it_is_waived(self):
        world = with_twin(WEB)
        on_first_eviction(world, lambda: world.kube.apply(on_live_node(world, "debug")))
        blocked(world.request("migrate"), "bare-pod", "Pod/default/debug")
        assert (evictions(world, "debug"), world.kube.pools_of("web")) == ([], {TWIN})
        assert control(world, "resume", waivers=waive("bare-pod", "Pod/default/debug")).state is State.DONE
        assert world.kube.pods("debug") == []

    def test_finished_and_mirror_pods_are_ignored(self):
        world = cluster(WEB)
        finished = on_live_node(world, "finished", annotations=behaves(run_seconds=1))
        world.kube.apply(finished, on_live_node(world, "static", annotations={"kubernetes.io/config.mirror": "x"}))
        world.run_for(10)
        done(world, "upgrade")
        assert {each.workload for each in world.watcher.evictions} == {"Deployment/default/web"}


def test_pods_that_a_deployment_owns_itself_are_waited_for_and_are_none_of_its_replicas():
    world, tasks = with_twin(deployment("flink", 1)), "Pod/default/flink"
    task = on_live_node(world, "task", owner=("apps/v1", "Deployment", "flink"))
    task["metadata"]["ownerReferences"][0]["uid"] = world.kube.get("Deployment", "flink").uid
    world.kube.apply(task)
    world.run_for(10)
    blocked(world.request("migrate"), "long-job", tasks)
    assert control(world, "resume", waivers=waive("long-job", tasks)).state is State.DONE


def test_a_budget_whose_count_is_out_of_date_is_named_with_the_commands_that_renew_it(monkeypatch):
    monkeypatch.setattr(Disruption, "_pod_changed", lambda *_: None)
    answer = cluster(WEB, budget("web", max_unavailable=1)).request("upgrade")

    assert "waits for Kubernetes to count them" in blocked(answer, "drain-stuck", "Deployment/default/web")
    assert [" ".join(words[3:]) for words in commands(answer.findings[0])] == [
        "annotate --overwrite poddisruptionbudget web poolshift/recount=now",
        "annotate --overwrite poddisruptionbudget web poolshift/recount-",
        "get poddisruptionbudgets",
    ]


class TestTolerators:
    @pytest.mark.parametrize("replicas", [1, 2, 8])
    def test_pods_that_keep_coming_back_are_given_up_on_and_keep_their_pool(self, replicas):
        world = with_twin(
            deployment("agent", replicas, spec=TOLERATES_ALL | {"nodeSelector": {"kubernetes.azure.com/mode": "user"}}),
            WEB,
        )
        node = world.kube.nodes(LIVE)[0].name
        world.kube.on_new_pod(lambda p: replace(p, spec=replace(p.spec, node_name=node)) if "agent" in p.name else p)
        ref = "Deployment/default/agent"
        assert ("tolerates-fence", ref) in codes(done(world, "migrate"))
        assert len(evictions(world, "agent")) <= 3 * replicas + 2
        assert world.watcher.lowest("agent") >= max(1, replicas * 3 // 4)
        world.run_for(10)
        refusal = world.request("delete")
        assert (refusal.state, deleted_pools(world)) == (State.REFUSED, [])
        assert ("tolerates-fence", ref) in codes(refusal, "blocker")

    def test_an_add_on_that_keeps_coming_back_is_left_to_aks_by_a_standing_waiver(self):
        add_on = deployment("agent", 2, spec=TOLERATES_ALL | {"nodeSelector": {"kubernetes.azure.com/mode": "user"}})
        add_on["metadata"].setdefault("labels", {})["kubernetes.azure.com/managedby"] = "aks"
        world = with_twin(add_on)
        node = world.kube.nodes(LIVE)[0].name

        def place(new):
            return replace(new, spec=replace(new.spec, node_name=node)) if not deleted_pools(world) else new

        world.kube.on_new_pod(place)
        warned = finding(done(world, "migrate"), "tolerates-fence")
        world.run_for(10)
        refused = finding(world.request("delete"), "tolerates-fence")
        assert all("standing waiver" in each.fix and "Narrow" not in each.fix for each in (warned, refused))
        set_policy(world, 'defaults: {waivers: [{code: tolerates-fence, object: "*/agent", reason: An add-on}]}')
        done(world, "delete")
        world.run_for(30)
        assert (LIVE in world.pools(), world.kube.pools_of("agent")) == (False, {TWIN})


class TestStuckTerminating:
    def test_a_long_grace_period_is_waited_out_and_named(self):
        slow = deployment("slow", 2, annotations=behaves(stop_seconds=900), spec={"terminationGracePeriodSeconds": 900})
        world = with_twin(slow)
        seen = []
        on_first_eviction(world, lambda: world.at(600, lambda: seen.extend(world.record().run.progress.waiting_for)))
        done(world, "migrate")
        assert "within its grace period of 900s" in seen[0].reason
        assert world.clock.seconds >= world.watcher.evictions[-1].at + 900
        assert world.watcher.pod_deletions == []

    @pytest.mark.parametrize("kind", [deployment, stateful_set])
    def test_a_finalizer_is_named_and_left_alone(self, kind):
        workload = with_finalizer(kind("kept", 2))
        world = with_twin(workload)
        name = world.upload("migrate")
        message = blocked(world.outcome(name), "stuck-terminating", f"{workload['kind']}/default/kept")
        assert "the finalizer example.invalid/keep holds it" in message
        assert all(each.metadata.finalizers for each in world.kube.pods("kept"))
        assert writes(world, "patch", "Pod/") == world.watcher.pod_deletions == []

    def test_a_dead_node_is_named_and_can_be_waived(self):
        world = with_twin(WEB)
        dead = world.kube.nodes(LIVE)[2].name
        world.kube.fail_node(dead)
        ref = "Deployment/default/web"
        assert f"its node {dead} is not Ready" in blocked(world.request("migrate"), "stuck-terminating", ref)
        assert world.watcher.pod_deletions == []
        assert control(world, "resume", waivers=waive("stuck-terminating", ref)).state is State.DONE


class TestNoRoom:
    @pytest.mark.parametrize("workloads", [1, 30])
    def test_replacements_that_cannot_be_scheduled_block_and_then_go_on(self, workloads):
        world = with_twin(*(deployment(f"app{n}", 3) for n in range(workloads)), pools=[live_pool(count=4)])
        twins = [node.name for node in world.kube.nodes(TWIN)]
        on_first_eviction(world, lambda: [world.kube.cordon(node) for node in twins])
        name = world.upload("migrate")
        assert "cannot be scheduled" in blocked(world.outcome(name), "drain-stuck", "Deployment/default/app0")
        assert min(world.watcher.lowest_ready.values()) == 2
        for node in twins:
            world.kube.uncordon(node)
        assert run_until_ended(world, name).state is State.DONE

    def test_the_fix_shows_the_pod_that_finds_no_node_and_says_what_to_do(self):
        world = with_twin(deployment("app", 3))
        on_first_eviction(world, lambda: [world.kube.cordon(node.name) for node in world.kube.nodes(TWIN)])
        stuck = finding(world.request("migrate"), "drain-stuck")
        (pending,) = (each.name for each in world.kube.pods("app") if not each.node)
        assert f"{pending} cannot be scheduled" in stuck.message
        assert commands(stuck) == [["kubectl", "-n", "default", "describe", "pod", pending]]
        assert "Make room for it" in stuck.fix

    def test_a_slow_start_is_not_a_stuck_drain(self):
        slow = deployment("slow", 2, annotations=behaves(start_seconds=200))
        done(with_twin(slow, policy="defaults: {drainTimeout: 1m, startTimeout: 5m}"), "migrate")

    def test_no_eviction_starts_while_a_daemon_set_fails_on_the_twin(self):
        world = with_twin(WEB, daemon_set("csi", annotations=bad_on_twin()))
        answer = world.request("migrate")
        blocked(answer, "twin-not-usable", "DaemonSet/default/csi")
        assert "crash-loops" in finding(answer, "twin-not-usable").message
        assert (world.watcher.evictions, fenced(world, LIVE)) == ([], [False] * 3)

    def test_the_first_eviction_waits_for_the_daemon_sets_of_the_twin(self):
        world = cluster(WEB, daemon_set("cni", annotations=behaves(start_seconds=100)))
        seen = []
        on_first_eviction(world, lambda: seen.extend(each.is_ready for each in world.kube.pods("cni", pool=TWIN)))
        done(world, "upgrade")
        assert seen == [True] * 3
