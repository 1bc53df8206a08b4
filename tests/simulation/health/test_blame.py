"""A failure stops its workload's move at once, rolls back only on evidence, and halts only while that stands."""

import itertools

import pytest

from poolshift.engine.errors import TemporaryError
from poolshift.engine.store import rollouts
from poolshift.model.api.answer import State
from tests.memory.manifests import (
    behaves,
    budget,
    claim,
    deployment,
    live_pool,
    local_volume,
    mounts,
    pool,
    stateful_set,
)
from tests.pasting import actions
from tests.simulation.moves import (
    LIVE,
    TWIN,
    bad_on_twin,
    blocked,
    cluster,
    control,
    delete_pool,
    deleted_pools,
    evictions,
    fails_with_it,
    finding,
    halt,
    on_first_eviction,
    run_until_ended,
    run_until_soaking,
    with_twin,
)
from tests.simulation.shop import cordoned, done, fenced

pytestmark = pytest.mark.slow
APP = "Deployment/default/app"
CRASHES = behaves(fails_on_version="*")
URL = "https://shop.example/healthz"


def on_the_twin(world, app="app"):
    return [pod for pod in world.kube.pods(app, pool=TWIN) if pod.is_ready]


def when_one_has_moved(world, callback):
    world.when(lambda: on_the_twin(world), lambda: callback(on_the_twin(world)[0]))


def is_open(world):
    return not any(fenced(world, LIVE) + cordoned(world, LIVE))


class TestAPassingFailure:
    def test_a_crash_stops_that_workload_at_once_and_for_the_grace_but_no_other(self):
        world = cluster(deployment("app", 20), stateful_set("db", 8))
        crashed = []
        when_one_has_moved(world, lambda pod: (world.kube.crash(pod.name, 5), crashed.append(world.clock.seconds)))
        done(world, "upgrade")
        meanwhile = {each.workload for each in world.watcher.evictions if 0.1 < each.at - crashed[0] < 60}
        assert (meanwhile, halt(world)) == ({"StatefulSet/default/db"}, None)

    def test_a_pull_that_fails_once(self):
        world = cluster(deployment("app", 4))
        on_first_eviction(world, lambda: world.kube.fail_pulls("app", 12))
        done(world, "upgrade")

    def test_a_soak_does_not_end_while_one_is_open(self):
        world = cluster(deployment("app", 3))
        name, began = run_until_soaking(world), world.clock.seconds
        world.at(285, lambda: world.kube.crash(on_the_twin(world)[0].name, 12))
        world.run_for(320)
        assert "It waits for Deployment/default/app to stay well for failureGrace." in world.answer(name).message
        assert world.outcome(name).state is State.DONE
        assert world.watcher.pool_deletions[0].at - began > 350

    def test_no_lone_replica_goes_down_while_one_is_open(self):
        world = cluster(deployment("app", 2), stateful_set("db", 1))
        when_one_has_moved(world, lambda pod: world.at(1, lambda: world.kube.crash(pod.name, 2)))
        done(world, "upgrade")
        assert evictions(world, "db")[0].at - evictions(world, "app")[-1].at > 60

    def test_one_that_keeps_recurring_rolls_back(self):
        world = cluster(deployment("app", 8))

        def crash():
            for pod in on_the_twin(world)[:1]:
                world.kube.crash(pod.name, 3)
            world.at(25, crash)

        when_one_has_moved(world, lambda _: crash())
        answer = world.request("upgrade")
        assert (answer.state, answer.findings[0].code) == (State.ROLLED_BACK, "crash-loop")

    @pytest.mark.parametrize(
        ("settings", "seconds"),
        [("failureGrace: 0s", 0), ("failureGrace: 3m", 180), ("failureGrace: 1h, startTimeout: 90s", 90)],
    )
    def test_the_policy_sets_the_grace(self, settings, seconds):
        world = cluster(deployment("app", 4, annotations=bad_on_twin()), policy=f"defaults: {{{settings}}}")
        world.request("upgrade")
        failed_at = evictions(world, "app")[0].at + 5
        assert evictions(world, "app")[1].at - failed_at == pytest.approx(seconds, abs=6)

    def test_a_probe_that_fails_for_half_a_minute_pauses_the_move(self):
        world = cluster(deployment("app", 3), stateful_set("db", 9), policy=f"defaults: {{probes: [{{url: '{URL}'}}]}}")
        since = lambda at: at - world.watcher.evictions[0].at if world.watcher.evictions else -1  # noqa: E731
        world.prober.script(URL, lambda: "It answered 503." if 0 <= since(world.clock.seconds) < 30 else None)
        done(world, "upgrade")
        assert [each for each in world.watcher.evictions if 20 < since(each.at) < 80] == []


class TestSomethingElseExplainsIt:
    @staticmethod
    def crash_an_old_pod(world, seconds):
        on_first_eviction(world, lambda: world.kube.crash(world.kube.pods("app", pool=LIVE)[-1].name, seconds))

    def test_a_crash_that_lasts_on_the_live_pool_is_moved_and_clears_the_twin(self):
        world = cluster(deployment("app", 8))
        self.crash_an_old_pod(world, 3600)
        name = run_until_soaking(world)
        world.kube.crash("app", 200)
        assert (world.outcome(name).state, halt(world)) == (State.DONE, None)

    def test_so_is_one_that_keeps_recurring_there(self):
        world, turns = cluster(deployment("app", 12, annotations=behaves(start_seconds=20))), itertools.count()

        def crash():
            if pods := world.kube.pods("app", pool=LIVE):
                world.kube.crash(pods[next(turns) % len(pods)].name, 15)
                world.at(50, crash)

        on_first_eviction(world, crash)
        done(world, "upgrade")

    @pytest.mark.parametrize("order", [1, -1])
    def test_a_canary_that_was_under_way_before_the_move(self, order):
        def revision(name, replicas):
            made = deployment("app", replicas, labels={"rollouts-pod-template-hash": name}) | {"kind": "ReplicaSet"}
            owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "app", "uid": "rollout"}
            made["metadata"] |= {"name": f"app-{name}", "ownerReferences": [owner | {"controller": True}]}
            return made

        world = cluster(*[revision("canary", 1), revision("stable", 3)][::order])
        name = run_until_soaking(world)
        world.kube.crash(next(pod.name for pod in world.kube.pods("app") if "canary" in pod.name), 200)
        assert (world.outcome(name).state, halt(world)) == (State.DONE, None)

    def test_but_not_one_that_passes(self):
        world = cluster(deployment("app", 8, annotations=bad_on_twin(fails_after_seconds=100)))
        self.crash_an_old_pod(world, 5)
        assert (world.request("upgrade").state, bool(halt(world))) == (State.ROLLED_BACK, True)

    @pytest.mark.parametrize("primary", ["db-0", "db-1", "db-2"])
    def test_a_primary_that_poolshift_is_moving(self, primary):
        world = cluster(stateful_set("db", 3, annotations=behaves(start_seconds=100)), deployment("app", 2))
        fails_with_it(world, "app", lambda: not ((pod := world.kube.get("Pod", primary)) and pod.is_ready))
        done(world, "upgrade")

    def test_but_further_pods_of_a_stateful_set_do_not_put_off_a_verdict(self):
        slow = stateful_set("db", 9, annotations=behaves(start_seconds=30))
        world = cluster(slow, deployment("app", 2, annotations=bad_on_twin()))
        world.upload("upgrade")
        world.run(until=lambda: halt(world))
        assert len(on_the_twin(world, "db")) <= 5

    def test_the_crashes_of_a_bad_deploy_keep_no_earlier_failure_open(self):
        world = cluster(deployment("app", 12), policy="defaults: {soak: 5m, failureGrace: 6m}")
        name = run_until_soaking(world)
        world.kube.crash(on_the_twin(world)[0].name, 30)
        world.at(100, lambda: world.kube.set_image("app", "example.invalid/app:2", CRASHES))
        world.run_for(1800)
        assert (world.answer(name).state, halt(world)) == (State.BLOCKED, None)

    def test_the_same_crash_on_a_pool_that_has_not_been_upgraded(self):
        world = cluster(deployment("app", 6), pools=[live_pool(count=2), pool("batch", 2)])
        name = run_until_soaking(world)
        assert world.kube.pools_of("app") == {TWIN, "batch"}
        world.kube.crash("app", 400, newcomers=True)
        assert (run_until_ended(world, name).state, halt(world)) == (State.DONE, None)

    @pytest.mark.parametrize("undone_after", [1, 20, 100])
    def test_a_bad_deploy_that_is_undone(self, undone_after):
        world = cluster(
            deployment("app", 8, annotations=behaves(stop_seconds=20)), policy="defaults: {failureGrace: 0s, soak: 5m}"
        )
        on_first_eviction(world, lambda: world.kube.set_image("app", "example.invalid/app:2", CRASHES))
        on_first_eviction(world, lambda: world.at(5 + undone_after, lambda: world.kube.undo("app")))
        done(world, "upgrade")

    def test_but_a_pod_of_the_proven_template_counts_while_a_deploy_is_under_way(self):
        world = cluster(deployment("app", 3, annotations=bad_on_twin(fails_after_seconds=100)))
        name = run_until_soaking(world)
        world.kube.set_image("app", "example.invalid/app:2", behaves(start_seconds=3000))
        world.run(until=lambda: halt(world) or world.answer(name).state.needs_person)
        assert halt(world).reason.startswith(APP)

    def test_a_database_that_poolshift_has_down(self):
        slow = stateful_set("db", 1, annotations=behaves(start_seconds=100))
        world = cluster(slow, deployment("app", 2))
        fails_with_it(world, "app", lambda: not world.watcher.ready("db"))
        done(world, "upgrade")
        assert world.watcher.lowest("app") == 0

    def test_a_database_that_fails_on_the_twin_is_blamed_and_not_its_clients(self):
        world = cluster(stateful_set("db", 1, annotations=bad_on_twin()), deployment("app", 2))
        fails_with_it(world, "app", lambda: not world.watcher.ready("db"))
        answer = world.request("upgrade")
        assert [each.object for each in answer.findings if each.code == "crash-loop"] == ["StatefulSet/default/db"]
        world.run_for(900)
        assert halt(world)

    @pytest.mark.parametrize("entry", ["default", "Deployment/*/a*"])
    def test_the_policy_ignores_its_health(self, entry):
        policy = f"defaults: {{soak: 5m, ignoreHealth: ['{entry}']}}"
        world = cluster(deployment("app", 3), policy=policy)
        name = run_until_soaking(world)
        world.kube.crash("app", 200)
        assert (world.outcome(name).state, halt(world)) == (State.DONE, None)


class TestTheHalt:
    @staticmethod
    def sealed():
        """Its pods are Ready, but no new one will be, on any node."""
        never = behaves(fails_on_version="*", failure="never-ready")
        safe = stateful_set("safe", 3, annotations=never, podManagementPolicy="Parallel")
        world = cluster(safe, budget("safe", max_unavailable=1))
        for pod in world.kube.pods("safe"):
            world.kube.annotate("Pod", pod.name, dict.fromkeys(never))
        world.kube.settle()
        return world

    def test_it_holds_from_the_start_of_the_rollback_and_is_lifted_when_the_old_pool_is_no_better(self):
        world = self.sealed()
        name = world.upload("upgrade")
        world.run(until=lambda: halt(world) or world.received.of("poolshift.rollout.halted"))
        answer = world.outcome(name)
        assert "waits for a person" in blocked(answer, "not-ready-elsewhere", "StatefulSet/default/safe")
        assert "Make room" not in answer.findings[0].fix
        assert f"on aks-{LIVE}-" in finding(answer, "halt-lifted").message
        world.run_for(60)
        assert (halt(world), len(world.received.of("poolshift.rollout.unhalted"))) == (None, 1)
        assert world.watcher.ready("safe") == 2

    def test_storage_that_fails_as_it_is_lifted_is_waited_out_and_fails_no_worker(self, monkeypatch):
        world = self.sealed()
        name = world.upload("upgrade")
        update, errors = rollouts.update, [TemporaryError("Storage is busy.")]

        def update_unless_lifting(*arguments):
            if errors and halt(world):
                raise errors.pop()
            return update(*arguments)

        monkeypatch.setattr(rollouts, "update", update_unless_lifting)
        assert finding(world.outcome(name), "halt-lifted")
        assert (errors, halt(world), world.host.failures) == ([], None, [])

    def test_it_is_lifted_if_the_failure_comes_only_after_the_run_has_ended(self):
        world = cluster(deployment("app", 2, annotations=bad_on_twin()))
        assert world.request("upgrade").state is State.ROLLED_BACK
        assert halt(world)
        world.kube.crash("app", 600)
        world.run_for(200)
        assert (halt(world), list(world.record().backoffs)) == (None, ["1.33.3"])
        verdict = world.record().run.status
        assert "no longer halted" in finding(verdict, "halt-lifted").message
        assert "unhalt" not in verdict.next

    @pytest.mark.parametrize(
        "mishap",
        [
            pytest.param(lambda world: world.host.lose_wakeups(), id="a lost wake-up"),
            pytest.param(lambda world: world.die_at(1, "before"), id="a dead worker"),
            pytest.param(lambda world: world.kube.go_down(200), id="an outage of the API server"),
        ],
    )
    def test_it_is_lifted_though_no_look_succeeds_until_the_watch_is_due_to_end(self, mishap):
        world = cluster(deployment("app", 2, annotations=bad_on_twin()), policy="defaults: {startTimeout: 1m}")
        assert world.request("upgrade").state is State.ROLLED_BACK
        world.run_for(20)
        assert halt(world)
        mishap(world)
        world.kube.crash("app", 3600)
        world.run(until=lambda: not halt(world), limit=1200)

    def test_it_is_still_reviewed_once_another_run_has_begun(self):
        world = cluster(deployment("app", 2, annotations=bad_on_twin()))
        name = world.upload("upgrade")
        assert world.outcome(name).state is State.ROLLED_BACK
        world.request("delete")
        assert world.record().run.id != world.answer(name).run_id
        world.kube.crash("app", 600)
        world.run_for(200)
        assert (halt(world), world.record().watched_runs, world.record().requeue) == (None, [], None)
        assert len(world.received.of("poolshift.rollout.unhalted")) == 1

    def test_it_stays_while_one_of_its_causes_is_well_on_the_old_pool(self):
        world = cluster(*(deployment(name, 2, annotations=bad_on_twin()) for name in ("app", "web")))
        world.request("upgrade")
        world.kube.crash("app", 600)
        world.run_for(900)
        assert halt(world)

    def test_it_stays_while_the_clients_wait_on_the_old_pool_for_a_database_that_the_twin_broke(self):
        breaks = bad_on_twin(failure="never-ready", fails_after_seconds=400, start_seconds=100)
        world = cluster(stateful_set("db", 3, annotations=breaks), deployment("app", 2), policy="defaults: {soak: 30m}")
        fails_with_it(world, "app", lambda: world.watcher.ready("db") < 2)
        assert run_until_ended(world, world.upload("upgrade")).state is State.ROLLED_BACK
        world.run_for(1800)
        assert halt(world).reason.startswith(APP)

    def test_it_stays_for_a_passing_crash_and_then_nothing_more_is_watched(self):
        world = cluster(deployment("app", 2, annotations=bad_on_twin()))
        world.request("upgrade")
        world.kube.crash("app", 20)
        world.run_for(900)
        assert (bool(halt(world)), world.record().requeue) == (True, None)

    def test_another_clusters_evidence_is_not_lifted_with_it(self):
        world = cluster(deployment("app", 2))
        other = world.add_cluster("aks-other", manifests=[deployment("app", 2)])
        run_until_soaking(world)
        world.upload("upgrade", cluster=other)
        world.run(until=lambda: (record := world.record(other)) and record.pairs and record.pairs[0].stage == "drained")
        world.kube.crash("app", 2000, newcomers=True)
        world.run_for(20)
        world.kube_of(other).crash("app", 2000)
        world.run_for(900)
        assert halt(world).cluster == other

    def test_it_is_lifted_for_a_probe_that_goes_on_failing(self):
        world = cluster(deployment("app", 3), policy=f"defaults: {{probes: [{{url: '{URL}'}}]}}")
        world.prober.script(URL, lambda: "It answered 503." if world.watcher.evictions else None)
        assert world.request("upgrade").state is State.ROLLED_BACK
        world.run_for(300)
        assert (halt(world), len(world.received.of("poolshift.rollout.halted"))) == (None, 1)


def lose_nodes(world):
    for node in world.kube.nodes(TWIN):
        world.kube.remove_node(node.name)


def fail_nodes(world):
    for node in world.kube.nodes(TWIN):
        world.kube.fail_node(node.name)


class TestAnOutageBehindTheFence:
    @pytest.mark.parametrize(
        ("lose", "code"),
        [(lambda world: delete_pool(world, TWIN), "wrong-pool"), (lose_nodes, "twin-lost"), (fail_nodes, "twin-lost")],
        ids=["deleted", "no nodes", "no Ready nodes"],
    )
    def test_the_live_pool_is_opened_when_the_twin_is_lost_in_the_soak(self, lose, code):
        world = cluster(deployment("app", 4), policy="defaults: {soak: 1h}")
        name, began = run_until_soaking(world), world.clock.seconds
        lose(world)
        assert f"opened {LIVE}" in blocked(world.outcome(name), code, f"NodePool/{TWIN}")
        assert (is_open(world), world.clock.seconds - began < 130) == (True, True)
        world.run_for(3600)
        assert (is_open(world), world.watcher.ready("app"), halt(world)) == (True, 4, None)
        assert world.answer(name).state is State.BLOCKED

    def test_and_the_run_goes_on_once_it_has_nodes_again(self):
        world = cluster(deployment("app", 4))
        name = run_until_soaking(world)
        lose_nodes(world)
        world.outcome(name)
        world.kube.add_node(TWIN)
        world.run_for(120)
        assert control(world, "resume").state is State.DONE
        assert deleted_pools(world) == [(LIVE, [])]

    @pytest.mark.parametrize("action", ["upgrade", "create"])
    def test_stop_says_that_the_twin_has_been_deleted_and_what_builds_it_again(self, action):
        world = cluster(deployment("app", 4))
        name = run_until_soaking(world)
        delete_pool(world, TWIN)
        world.outcome(name)
        world.run_for(600)
        answer = control(world, "stop")
        assert f"{TWIN} has been deleted" in answer.message
        assert actions(answer.next) == ["create", "rollback"]
        assert world.request(action).state is State.DONE

    def test_also_during_the_move(self):
        world = cluster(stateful_set("db", 6))
        world.when(lambda: len(on_the_twin(world, "db")) == 3, lambda: lose_nodes(world))
        blocked(world.request("upgrade"), "twin-lost", f"NodePool/{TWIN}")
        assert control(world, "rollback").state is State.ROLLED_BACK
        assert world.watcher.ready("db") == 6

    def test_also_after_a_migrate_by_itself(self):
        world = with_twin(deployment("app", 4))
        done(world, "migrate")
        delete_pool(world, TWIN)
        world.run_for(700)
        assert (is_open(world), world.watcher.ready("app")) == (True, 4)
        assert len(world.received.of("poolshift.pool.opened")) == 1

    def test_a_workload_that_can_run_only_on_the_live_pool_is_let_back(self):
        world = cluster(deployment("app", 2, strategy="Recreate"), policy="defaults: {soak: 1h}")
        name = run_until_soaking(world)
        world.kube.apply(deployment("app", 2, strategy="Recreate", spec={"nodeSelector": {"agentpool": LIVE}}))
        blocked(world.outcome(name), "pinned-to-pool", APP)
        world.run_for(30)
        assert (world.watcher.ready("app"), halt(world)) == (2, None)

    def test_also_while_others_are_still_moving(self):
        world = cluster(deployment("app", 2, strategy="Recreate"), stateful_set("db", 30))
        pinned = deployment("app", 2, strategy="Recreate", spec={"nodeSelector": {"agentpool": LIVE}})
        on_first_eviction(world, lambda: world.at(3, lambda: world.kube.apply(pinned)))
        blocked(world.request("upgrade"), "pinned-to-pool", APP)
        world.run_for(30)
        assert (world.watcher.ready("app"), world.kube.pools_of("db")) == (2, {LIVE, TWIN})

    def test_the_twin_is_opened_when_the_live_pool_is_lost_in_a_rollback(self):
        world = cluster(deployment("app", 2), stateful_set("db", 6))
        run_until_soaking(world)
        world.when(lambda: len(world.kube.pods("db", pool=LIVE)) == 3, lambda: delete_pool(world, LIVE))
        assert f"opened {TWIN}" in blocked(control(world, "rollback"), "no-way-back", f"NodePool/{LIVE}")
        world.run_for(600)
        assert (world.watcher.ready("app"), world.watcher.ready("db"), any(fenced(world, TWIN))) == (2, 6, False)

    def test_and_for_a_pod_that_a_rollback_left_there_and_that_restarts(self):
        world = cluster(deployment("app", 2))
        run_until_soaking(world)
        disk = local_volume("data", world.kube.nodes(TWIN)[0].name, claim="data")
        world.kube.apply(disk, claim("data"), stateful_set("db", 1, spec=mounts("data")))
        world.run_for(30)
        blocked(control(world, "rollback"), "data-on-node", "PersistentVolume/data")
        world.kube.delete("Pod", "db-0")
        world.run_for(1200)
        assert (world.watcher.ready("db"), world.kube.pools_of("app")) == (1, {LIVE})
