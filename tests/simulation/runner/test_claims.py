"""One driver a cluster: the app, and a laptop with storage of its own."""

import json
import math

import pytest

from poolshift.model.api.answer import State
from tests.memory.manifests import deployment, job
from tests.memory.world import World
from tests.reliability.oracle.judge import Oracle
from tests.simulation.moves import LIVE, TWIN, blocked, cluster, control, finding, run_until_soaking, waive
from tests.simulation.shop import changes, codes, done, fenced, refused, set_policy

pytestmark = pytest.mark.slow

CLAIM = "poolshift/driver"
CLUSTER = "Cluster/aks-test"
LONG_SOAK = "defaults: {soak: 2h}"


def claimed(world):
    return {node.name: json.loads(node.annotations[CLAIM]) for node in world.kube.nodes() if CLAIM in node.annotations}


def holders(world):
    return {claim["driver"] for claim in claimed(world).values()}


def two_drivers(*manifests, policy=LONG_SOAK):
    app = cluster(deployment("web", 4), *manifests, policy=policy)
    laptop = app.second_driver()
    set_policy(laptop, policy)
    return app, laptop


def kill(driver):
    driver.host.sweeps = False
    driver.host.lose_wakeups(math.inf)


def revive(driver):
    driver.host.calm_down()
    driver.host.sweep()


@pytest.mark.parametrize("action", ["upgrade", "create", "migrate", "delete", "system-upgrade", "rollback", "stop"])
def test_a_second_driver_is_refused_with_the_holders_name_whatever_it_waives(action):
    app, laptop = two_drivers()
    run_until_soaking(app)
    version = None if action in ("rollback", "stop") else "1.33.3"
    answer = refused(laptop, action, version, waivers=waive("other-driver", CLUSTER))
    assert codes(answer) == {("other-driver", CLUSTER)}
    assert "the app. Its claim expires at 20" in answer.message
    assert "let that run end" in answer.next


def test_a_second_driver_that_cannot_read_the_claim_leaves_the_holders_pools_alone():
    app, laptop = two_drivers()
    run_until_soaking(app)
    app.kube.go_down(600)
    assert codes(refused(laptop, "rollback", None)) == {("unreachable", CLUSTER)}


def test_a_dry_run_is_not_refused():
    app, laptop = two_drivers()
    run_until_soaking(laptop)
    done(app, "upgrade", dryRun=True)
    refused(app, "upgrade")


@pytest.mark.parametrize("way_out", ["resume", "stop", "rollback"])
def test_the_claim_outlasts_a_long_pause_and_is_gone_when_the_run_ends(way_out):
    app, laptop = two_drivers(policy="defaults: {soak: 5m}")
    run_until_soaking(app)
    control(app, "pause")
    app.run_for(3 * 3600)
    refused(laptop, "upgrade")
    assert control(app, way_out).state.has_ended
    assert claimed(app) == {}


def test_a_proposal_that_has_not_begun_holds_no_claim():
    app, laptop = two_drivers(policy="defaults: {soak: 1m}")
    wave = {"name": "dev", "clusters": [{"clusterName": "aks-test", "resourceGroup": "rg-test"}]}
    set_policy(app, json.dumps({"defaults": {"channel": "rapid", "requireApproval": ["start"]}, "waves": [wave]}))
    app.run(until=lambda: (record := app.record()) and record.run and record.run.state is State.AWAITING_APPROVAL)
    assert changes(app) == []
    done(laptop, "upgrade")


def test_a_dead_holders_claim_expires_within_minutes_and_it_blocks_when_it_comes_back():
    app, laptop = two_drivers()
    oracle = Oracle(app)
    name = laptop.upload("upgrade")
    laptop.run(until=lambda: (answer := laptop.answer(name)) and answer.message.startswith("Soaking"))
    kill(laptop)
    refused(app, "upgrade")
    app.run_for(3 * 60)
    run_until_soaking(app)
    assert holders(app) == {"app"}
    before = len(changes(app))
    revive(laptop)
    assert "the app" in blocked(laptop.outcome(name), "other-driver", CLUSTER)
    assert changes(app)[before:] == []
    control(app, "rollback")
    app.run_for(1200)
    assert (laptop.answer(name).state, claimed(app), oracle.violations) == (State.BLOCKED, {}, [])


def test_a_holder_whose_claim_has_expired_goes_on_if_nobody_has_taken_it():
    _, laptop = two_drivers(policy="defaults: {soak: 5m}")
    name = laptop.upload("upgrade")
    laptop.run(until=lambda: laptop.pool(TWIN))
    kill(laptop)
    laptop.run_for(5 * 3600)
    revive(laptop)
    assert laptop.outcome(name).state is State.DONE


@pytest.mark.parametrize("write", [1, 2])
@pytest.mark.parametrize("on_other_nodes", [False, True])
def test_of_two_that_race_exactly_one_wins(write, on_other_nodes):
    app, laptop = two_drivers()
    oracle, patches, write_through = Oracle(app), [], app.gate.write

    def hold_up_the_app(service, verb, target, apply):
        if service == "kubernetes":
            patches.append(target)
            if len(patches) == write:
                for node in app.kube.nodes("sys") if on_other_nodes else ():
                    if f"Node/{node.name}" == target:
                        app.kube.remove_node(node.name)
                        app.kube.add_node("sys")
                laptop.upload("upgrade", name="race.json")
                app.stall_at(1, 2)
        return write_through(service, verb, target, apply)

    app.gate.write = hold_up_the_app
    app.upload("upgrade", name="race.json")
    app.run_for(900)
    states = sorted(each.answer("race.json").state for each in (app, laptop))
    assert (states, len(holders(app)), oracle.violations) == ([State.REFUSED, State.WAITING], 1, [])


def test_the_claim_outlasts_the_nodes_that_it_was_on():
    app, laptop = two_drivers()
    run_until_soaking(app)
    for name in claimed(app):
        app.kube.add_node("sys")
        app.kube.remove_node(name)
        assert holders(app) == {"app"}
        app.run_for(400)
    assert len(claimed(app)) == 2
    refused(laptop, "upgrade")


def test_a_local_claim_lasts_through_a_move_that_only_waits():
    app, laptop = two_drivers(job("batch"))
    laptop.upload("upgrade")
    laptop.run(until=lambda: laptop.pool(TWIN))
    answers = []
    laptop.when(lambda: any(fenced(app, LIVE)), lambda: app.at(200, lambda: answers.append(app.upload("upgrade"))))
    app.run(until=lambda: answers)
    assert codes(app.outcome(answers[0])) == {("other-driver", CLUSTER)}


def test_fence_upkeep_leaves_another_drivers_cluster_alone():
    app, laptop = two_drivers()
    done(app, "create", "migrate")
    laptop.upload("rollback", None, "back.json")
    laptop.when(lambda: not any(fenced(app, LIVE)), lambda: laptop.upload("pause", None))
    assert laptop.outcome("back.json").state is State.PAUSED
    app.run_for(900)
    assert not any(fenced(app, LIVE))


def test_where_the_annotation_is_denied_the_run_goes_on_and_says_so():
    world = World(manifests=[deployment("web", 4)])
    world.kube.deny_updates("Node", lambda _before, after: "No." if CLAIM in after.annotations else None)
    assert "would not be refused" in finding(done(world, "upgrade"), "unclaimed").message


def test_a_value_that_is_no_claim_is_replaced():
    world = World()
    world.kube.annotate("Node", world.kube.nodes()[0].name, {CLAIM: '{"until": "never"}'})
    done(world, "create")
    assert claimed(world) == {}
