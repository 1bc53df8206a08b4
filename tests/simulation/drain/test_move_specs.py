"""A step can ask for a move in either direction, for either purpose, from named nodes, and up to a limit."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from poolshift.engine.drain.drainer import drain
from poolshift.engine.reconcile.outcomes import Blocked, Unhealthy
from poolshift.engine.steps.registry import performs
from poolshift.model.api.answer import State
from poolshift.model.api.steps import MovePods, ReopenLive, Soak
from poolshift.planning.drain.spec import Direction, MoveSpec, Purpose
from poolshift.planning.plan import step_order
from tests.memory.manifests import behaves, budget, deployment, job, stateful_set
from tests.simulation.moves import (
    LIVE,
    POLICY,
    TOLERATES_ALL,
    TWIN,
    bad_on_twin,
    blocked,
    cluster,
    control,
    evictions,
    halt,
    on_first_eviction,
    run_until_ended,
    waive,
    with_twin,
)
from tests.simulation.shop import FLOORS, SHOP, cordoned, done, fenced, lowest, set_policy

pytestmark = pytest.mark.slow

FREEZE = POLICY.replace("{", "{freezes: [{from: 2026-01-05, to: 2026-01-05}], ")
PAIR = {"description": "Move some pods", "pools": [LIVE], "twins": [TWIN]}


class AnyMove(MovePods):
    """It makes whatever move it is given, and waits for a person if the receiving pool is bad."""

    name: str = "any-move"
    spec: MoveSpec = MoveSpec(Direction.TO_TWIN)


@performs(AnyMove)
def any_move(ctx, step):
    outcome = drain(ctx, step, step.spec)
    if isinstance(outcome, Unhealthy):
        ctx.run.blocked_by = outcome.findings
        return Blocked(outcome.findings)
    return outcome


def move(direction=Direction.TO_TWIN, **keys):
    return AnyMove(spec=MoveSpec(direction, **keys), **PAIR)


HOME = (ReopenLive(**PAIR), move(Direction.TO_LIVE))


@pytest.fixture
def migrate_by(monkeypatch):
    """It has `migrate` make these steps in place of its own move, or with none, that move again."""
    migrate = step_order.migrate

    def replace(*steps):
        monkeypatch.setattr(step_order, "migrate", (lambda pairs: [*migrate(pairs)[:-1], *steps]) if steps else migrate)

    return replace


def ready_on(world, pool):
    pods = (each for each in world.kube.pods(pool=pool) if each.is_workload and each.is_ready)
    return Counter(each.labels["app"] for each in pods)


def stored(world):
    (blob,) = (blob for name, blob in world.ports.state.blobs.items() if name.startswith("clusters/"))
    return json.loads(blob.data)


def test_todays_moves_store_no_new_key_and_only_a_rollback_is_a_return():
    world = with_twin(*SHOP)
    done(world, "migrate")
    record = stored(world)
    assert (record["schemaVersion"], record["run"]["move"]["isReturn"]) == (1, False)
    assert {"spared", "fencedNodes"}.isdisjoint({*record["run"]["move"], *record["pairs"][0]})
    control(world, "rollback")
    assert stored(world)["run"]["move"]["isReturn"] is True


class TestDirectionAndPurpose:
    def test_an_ordinary_move_to_the_live_pool_keeps_the_budgets_and_is_no_rollback(self, migrate_by):
        world = with_twin(*SHOP, deployment("lone", 1))
        migrate_by(move(), *HOME)
        done(world, "migrate")
        assert ready_on(world, LIVE) == {"web": 8, "cart": 4, "db": 3, "lone": 1}
        assert (lowest(world), world.watcher.lowest("lone")) == (FLOORS, 1)
        assert (all(cordoned(world, TWIN)), any(fenced(world, LIVE))) == (True, False)
        assert (world.record().is_rolled_back, stored(world)["run"]["move"]["isReturn"]) == (False, False)

    def test_an_ordinary_move_to_the_live_pool_stops_for_a_freeze(self, migrate_by):
        start = datetime(2026, 1, 4, 23, 44, tzinfo=UTC)
        world = with_twin(stateful_set("db", 6), policy=FREEZE, start=start, pod_start_seconds=60)
        migrate_by(move(), *HOME)
        name = world.upload("migrate")
        world.run_for(3600)
        run = world.record().run
        assert (run.status.held_by, run.current_step.spec.direction) == ("freeze", Direction.TO_LIVE)
        assert world.kube.pools_of("db") == {LIVE, TWIN}
        set_policy(world, POLICY)
        assert (run_until_ended(world, name).state, world.kube.pools_of("db")) == (State.DONE, {LIVE})

    def test_health_is_judged_on_the_pool_that_receives(self, migrate_by):
        world = with_twin(deployment("web", 8))
        migrate_by(move(), *HOME)
        world.when(lambda: len(world.watcher.evictions) == 9, lambda: world.kube.crash_newcomers("web", 3600))
        message = blocked(world.request("migrate"), "crash-loop", "Deployment/default/web")
        assert (LIVE in message, ready_on(world, TWIN)["web"], halt(world)) == (True, 6, None)

    def test_an_emergency_move_to_the_twin_is_not_judged(self, migrate_by):
        world = with_twin(deployment("web", 4, annotations=bad_on_twin()))
        migrate_by(move(purpose=Purpose.EMERGENCY))
        blocked(world.request("migrate"), "drain-stuck", "Deployment/default/web")


class TestNamedNodes:
    @pytest.fixture
    def world(self, migrate_by):
        world = with_twin(*SHOP)
        migrate_by(move(nodes=frozenset({world.kube.nodes(LIVE)[0].name})))
        return world

    def test_the_other_nodes_keep_their_pods_and_get_no_mark(self, world):
        named = world.kube.nodes(LIVE)[0].name
        pods = [each for each in world.kube.pods(pool=LIVE) if each.is_workload]
        done(world, "migrate")
        assert fenced(world, LIVE) == cordoned(world, LIVE) == [True, False, False]
        assert {each.pod for each in world.watcher.evictions} == {each.name for each in pods if each.node == named}
        assert not any(each.node == named and each.is_workload for each in world.kube.pods())
        assert all(lowest(world)[name] >= floor for name, floor in FLOORS.items())

    def test_only_they_are_kept_fenced_while_the_run_waits(self, world, migrate_by):
        named = world.kube.nodes(LIVE)[0].name
        migrate_by(move(nodes=frozenset({named})), move().model_copy(update={"awaits_approval": True}))
        assert world.request("migrate").state is State.AWAITING_APPROVAL
        world.run_for(3600)
        assert fenced(world, LIVE) == [True, False, False]

    def test_a_later_move_takes_the_rest(self, world, migrate_by):
        done(world, "migrate")
        migrate_by()
        done(world, "migrate", "delete")
        assert ready_on(world, TWIN) == {"web": 8, "cart": 4, "db": 3}

    def test_stop_lifts_the_fence(self, world):
        done(world, "migrate")
        control(world, "stop")
        assert (any(fenced(world, LIVE)), stored(world)["schemaVersion"]) == (False, 1)


class TestLimit:
    APPS = (deployment("web", 8), deployment("cart", 4), stateful_set("db", 4))

    @pytest.mark.parametrize("limit", ["4", "25%", "30%"])
    def test_it_ends_when_that_many_are_ready_and_a_later_move_takes_the_rest(self, migrate_by, limit):
        world = with_twin(*self.APPS)
        migrate_by(move(limit=limit))
        done(world, "migrate")
        assert (ready_on(world, TWIN), len(world.watcher.evictions)) == ({"web": 2, "cart": 1, "db": 1}, 4)
        assert (all(fenced(world, LIVE)), any(cordoned(world, LIVE))) == (True, False)
        migrate_by()
        done(world, "migrate")
        assert (ready_on(world, LIVE), len(world.watcher.evictions)) == ({}, 16)

    def test_limits_are_cumulative(self, migrate_by):
        world = with_twin(*self.APPS)
        migrate_by(move(limit="25%"), move(limit="25%"), move(limit="50%"))
        done(world, "migrate")
        assert (ready_on(world, TWIN), len(world.watcher.evictions)) == ({"web": 4, "cart": 2, "db": 2}, 8)

    def test_what_must_go_down_or_is_held_is_left_for_a_move_without_a_limit(self, migrate_by):
        world = with_twin(deployment("web", 4), stateful_set("db", 1), job("report"))
        migrate_by(move(limit="100%"))
        done(world, "migrate")
        assert {each.workload for each in world.watcher.evictions} == {"Deployment/default/web"}
        assert ready_on(world, TWIN) == {"web": 4}

    @pytest.mark.parametrize(("limit", "moved"), [("2", {"web": 2}), ("4", {"api": 3, "web": 1})])
    def test_a_restart_is_made_only_if_all_of_its_pods_fit(self, migrate_by, limit, moved):
        world = with_twin(deployment("api", 3), budget("api", max_unavailable=0), deployment("web", 4))
        migrate_by(move(limit=limit))
        done(world, "migrate")
        assert (ready_on(world, TWIN), world.watcher.lowest("api")) == (moved, 3)

    def test_pods_that_come_back_are_not_chased_past_it(self, migrate_by):
        world = with_twin(deployment("web", 8, **TOLERATES_ALL, nodeSelector={"agentpool": LIVE}))
        migrate_by(move(limit="2"))
        world.request(
            "migrate",
            waivers=[
                *waive("tolerates-fence", "Deployment/default/web"),
                *waive("pinned-to-pool", "Deployment/default/web"),
            ],
        )
        assert len(evictions(world, "web")) == 2

    @pytest.mark.parametrize("when", ["before", "after"])
    @pytest.mark.parametrize("write", [1, 2, 4])
    def test_a_worker_that_dies_half_way_takes_no_more(self, migrate_by, write, when):
        world = with_twin(*self.APPS)
        world.host.retries = True
        migrate_by(move(limit="50%"))
        on_first_eviction(world, lambda: world.die_at(write, when))
        done(world, "migrate")
        assert (ready_on(world, TWIN), len(world.watcher.evictions)) == ({"web": 4, "cart": 2, "db": 2}, 8)

    def test_a_rollback_brings_them_home(self, migrate_by):
        world = with_twin(*self.APPS)
        migrate_by(move(limit="25%"))
        done(world, "migrate")
        assert control(world, "rollback").state is State.ROLLED_BACK
        assert ready_on(world, LIVE) == {"web": 8, "cart": 4, "db": 4}


@pytest.mark.parametrize("part", ["limit", "nodes"])
def test_a_soak_between_two_moves_takes_its_own_time_and_moves_nothing(migrate_by, part):
    world = with_twin(deployment("web", 12))
    first = {"limit": "25%"} if part == "limit" else {"nodes": frozenset({world.kube.nodes(LIVE)[0].name})}
    soak = Soak(duration=timedelta(minutes=5), **PAIR)
    migrate_by(MovePods(**first, **PAIR), soak, MovePods(awaits_approval=True, **PAIR))
    assert world.request("migrate").state is State.AWAITING_APPROVAL
    record = world.record()
    assert [step.name for step in record.run.steps[-4:]] == ["await-twins", "move-pods", "soak", "move-pods"]
    assert (record.run.results[-1], record.pairs[0].stage) == ("Soaked for 5m.", "migrating")
    assert len(world.watcher.evictions) == (3 if part == "limit" else 4)
    assert fenced(world, LIVE) == [True, part == "limit", part == "limit"]


class TestReleases:
    ALWAYS = POLICY.replace("{", "{startFirst: always, extraPods: 100%, ")
    STRICT = (deployment("app", 3), budget("app", max_unavailable=0))

    def test_none_is_released_unless_the_policy_asks_and_the_plan_says_what_is_done(self):
        world = cluster(*self.STRICT, policy=POLICY.replace("{", "{extraNodes: 1, "))
        findings = {each.code: each.message for each in done(world, "upgrade").findings}
        assert ("in-batches" in findings, "a rolling restart" in findings["budget-never-allows"]) == (True, True)
        patched = {each.target.partition("/")[0] for each in world.writes if each.verb == "patch"}
        assert ("Pod" in patched, "Deployment" in patched, world.watcher.lowest("app")) == (False, True, 3)

    def test_only_the_pods_on_the_named_nodes_are_replaced(self, migrate_by):
        world = with_twin(*self.STRICT, policy=self.ALWAYS)
        first, *_ = before = world.kube.pods("app")
        migrate_by(move(nodes=frozenset({first.node})))
        done(world, "migrate")
        kept = {pod.uid for pod in before} & {pod.uid for pod in world.kube.pods("app")}
        assert kept == {pod.uid for pod in before if pod.node != first.node} != set()
        assert world.watcher.lowest("app") == 3

    @pytest.mark.parametrize("size", [0, 3])
    def test_a_released_pod_is_not_among_those_that_a_limit_spares_once_its_workload_has_shrunk(self, migrate_by, size):
        slower = deployment("slower", 4, annotations=behaves(start_seconds=100))  # It keeps the move going.
        world, left = with_twin(deployment("app", 8), slower, policy=self.ALWAYS), []

        def shrink():
            world.kube.delay_watches(10)
            world.kube.scale("app", size)
            world.at(15, lambda: left.append(len(world.kube.pods("app"))))

        world.when(lambda: any(pod.is_released for pod in world.kube.pods("app")), lambda: world.at(1, shrink))
        migrate_by(move(limit="25%"))
        done(world, "migrate")
        assert left == [size]

    def test_a_refused_release_does_not_have_a_restart_pass_the_limit(self, migrate_by):
        world = with_twin(*self.STRICT, policy=self.ALWAYS)
        world.kube.deny_updates("Pod", lambda *_: "frozen")
        migrate_by(move(limit="1"))
        done(world, "migrate")
        assert world.kube.pools_of("app") == {LIVE}

    def test_a_limit_takes_part_of_a_workload_that_no_budget_lets_go(self, migrate_by):
        world = with_twin(*self.STRICT, deployment("web", 5), policy=self.ALWAYS)
        migrate_by(move(limit="50%"))
        done(world, "migrate")
        assert [len(world.kube.pods(name, pool=TWIN)) for name in ("app", "web")] == [2, 2]
        assert (world.watcher.lowest("app"), world.watcher.lowest("web")) == (3, 5)
