"""A release on its way through the waves."""

import math
from dataclasses import replace
from functools import partial

import pytest

from benchmarks.fleet import most_at_once
from poolshift.engine.store import policies
from poolshift.planning.plan import policy_refusal
from tests.memory.manifests import behaves, deployment, live_pool, pod
from tests.memory.world import World
from tests.simulation.fleet.fleets import (
    DEV,
    NEW,
    OLD,
    SWEEP,
    apply,
    approve,
    began,
    cluster,
    command,
    fleet_of,
    listed,
    row,
    run_of,
    set_power,
    touched,
    until,
    until_state,
    until_upgraded,
    versions,
    wave,
)

pytestmark = pytest.mark.slow
FRAGILE = deployment("web", 2, annotations=behaves(fails_on_version=NEW))
DEV_THEN_PROD = wave("dev", DEV), wave("prod", "prod")


def spans(world):
    """As ARM saw them, by cluster."""
    found = {}
    for each in world.arm.operations_so_far():
        found[each.cluster.name] = found.get(each.cluster.name, [each.started])[0], each.ended
    return found


def test_a_release_reaches_dev_by_itself_and_prod_after_the_delay_once_approved_and_inside_its_window():
    world = fleet_of("prod")
    windows = [{"cron": "30 9 * * *", "duration": "1h"}]
    prod = wave("prod", "prod", delayAfterPrevious="10m", requireApproval=["start"], windows=windows)
    apply(world, wave("dev", DEV), prod)

    world.release(NEW)
    world.run_for(30)
    assert row(world, "prod").waits_for == f"Waits for the wave dev to prove {NEW}: aks-test."
    until_upgraded(world, DEV)
    reached = world.clock.seconds
    assert "Its wave opens" in row(world, "prod").waits_for
    until_state(world, "awaiting-approval", "prod")
    assert 590 < world.clock.seconds - reached < 630
    approve(world, "start", "prod")
    until_upgraded(world, "prod")

    assert 1800 <= began(world, "prod") < 1830
    assert not [write for write in world.writes if write.target.startswith("requests/")]


def test_a_wave_opens_only_when_all_of_the_one_before_have_finished_and_without_a_sweep():
    world = fleet_of("slow", "prod", versions=[OLD, NEW])
    world.host.sweeps = False

    apply(world, wave("dev", DEV, listed("slow", soak="2m")), wave("prod", "prod"))
    until_upgraded(world, "prod")

    assert spans(world)["prod"][0] > spans(world)["slow"][1] > spans(world)[DEV][1]


def test_a_cluster_that_already_runs_the_version_proves_it():
    world = fleet_of(version=NEW, versions=[OLD, NEW])
    world.add_cluster("prod")

    apply(world, *DEV_THEN_PROD)

    until_upgraded(world, "prod")
    assert touched(world) == {"prod"}


def test_an_upgrade_by_request_proves_it_even_if_the_look_afterwards_fails():
    world = fleet_of("prod", versions=[OLD, NEW])
    apply(world, wave("dev", DEV, channel="none"), wave("prod", "prod"))
    world.upload("upgrade", NEW)
    until(world, lambda: touched(world))

    world.arm.fail_requests(503, times=2, path="aks-test/upgradeProfiles")

    until_upgraded(world, "prod", limit=1500)


def test_for_patch_each_minor_is_a_rollout_of_its_own():
    world = fleet_of("prod", versions=[OLD, NEW, "1.33.2", "1.33.3"])
    world.add_cluster("ahead", version="1.33.2")

    apply(world, wave("dev", DEV), wave("prod", "prod", "ahead"))
    until_upgraded(world, DEV, "prod")

    assert "has not proved 1.33.3" in row(world, "ahead").waits_for
    command(world, "rollout", "1.33.3")
    until_upgraded(world, DEV, "prod", "ahead", version="1.33.3")


def test_fleet_rollout_overrides_the_channel_and_passes_over_a_wave_that_is_beyond_the_version():
    world = fleet_of(version="1.33.3", versions=[OLD, NEW, "1.33.3"])
    world.add_cluster("prod")
    apply(world, *DEV_THEN_PROD, channel="none")

    command(world, "rollout", NEW)

    until_upgraded(world, "prod")


def refuse(world):
    world.kube.apply(pod("bare"))
    world.kube.settle()
    return "It has no controller", lambda: world.kube.delete("Pod", "bare")


def switch_off(world):
    set_power(world, DEV, "Stopped")
    return "The cluster is stopped", lambda: set_power(world, DEV, "Running")


@pytest.mark.parametrize("spoil", [refuse, switch_off])
def test_a_cluster_that_cannot_start_is_skipped_shown_and_tried_again(spoil):
    world = fleet_of("second", "prod", versions=[OLD, NEW])
    reason, mend = spoil(world)

    apply(world, wave("dev", DEV, "second"), wave("prod", "prod"))
    until_upgraded(world, "second", "prod")
    assert reason in row(world).waits_for
    assert len(world.client.history(world.cluster_id)) <= 1 + world.clock.seconds // 300

    mend()
    until(world, lambda: DEV in touched(world), limit=SWEEP)


def test_a_wave_that_was_wholly_skipped_proves_nothing():
    world = fleet_of("prod", versions=[OLD, NEW])
    refuse(world)

    apply(world, wave("dev", DEV, "absent"), wave("prod", "prod"))
    world.run_for(SWEEP)

    assert "has not proved" in row(world, "prod").waits_for
    assert "AKS would not show the cluster" in row(world, "absent").waits_for
    assert touched(world) == set()


def test_a_health_rollback_halts_the_version_everywhere_until_unhalt():
    world = fleet_of("soaking", "prod", "unlisted", manifests=[FRAGILE], versions=[OLD, NEW])
    apply(world, wave("dev", DEV, listed("soaking", soak="10m")), wave("prod", "prod"))

    assert f"fleet unhalt {NEW}" in until_state(world, "rolled-back").status.next
    assert until_state(world, "blocked", "soaking").status.held_by == "halt"
    refused = world.request("create", NEW, cluster=cluster("unlisted"))
    assert (refused.state, refused.findings[0].code) == ("refused", "halted")
    assert (touched(world), list(world.client.overview().halts)) == ({DEV, "soaking"}, [NEW])
    assert "userblue" in world.pools(cluster("soaking"))
    assert len(world.received.of("poolshift.rollout.halted")) == 1

    world.kube.delete("Deployment", "web")
    command(world, "unhalt", NEW)
    until_upgraded(world, DEV, "soaking", "prod")


def test_the_next_patch_gets_past_a_halted_one():
    world = fleet_of("prod", manifests=[FRAGILE], versions=[OLD, NEW])
    apply(world, *DEV_THEN_PROD)
    until_state(world, "rolled-back")

    world.release("1.32.9")

    until_upgraded(world, DEV, "prod", version="1.32.9")


@pytest.mark.parametrize(("action", "halts"), [("replace", []), ("node-image", ["node-image"])])
def test_a_rollback_at_the_same_version_does_not_halt_that_version(action, halts):
    world = fleet_of(manifests=[deployment("web", 2)])
    world.arm.release_node_image()
    apply(world, probes=[{"url": "https://shop.example/"}], soak="5m")
    world.when(lambda: world.kube.pools_of("web") == {"usergreen"}, lambda: world.prober.fail("https://shop.example/"))

    answer = world.request(action, None, poolChanges={"userblue": {"maxPods": 50}})

    assert (answer.state, list(world.client.overview().halts)) == ("rolled-back", halts)


@pytest.mark.parametrize("action", ["rollback", "stop"])
def test_a_run_that_a_person_ends_halts_nothing_but_holds_later_waves(action):
    world = fleet_of("second", "prod", versions=[OLD, NEW])
    apply(world, wave("dev", listed(DEV, soak="1h"), "second"), wave("prod", "prod"))
    until_upgraded(world, "second")

    world.request(action, None)
    ended = run_of(world).id
    world.run_for(2 * SWEEP)

    assert (world.client.overview().halts, run_of(world).id, touched(world)) == ({}, ended, {DEV, "second"})
    assert "Waits for the wave dev" in row(world, "prod").waits_for
    assert ("tried again" if action == "rollback" else "Waits for a person") in row(world).waits_for


def test_fleet_pause_holds_proposals_even_part_way_but_not_requests():
    world = fleet_of("asked", versions=[OLD, NEW])
    apply(world, wave("dev", DEV), wave("prod", "asked"))

    command(world, "pause")
    until(world, lambda: run_of(world).status.held_by == "fleet-pause")
    assert world.request("upgrade", NEW, cluster=cluster("asked")).state == "done"
    assert OLD in versions(world)

    world.host.sweeps = False
    command(world, "resume")
    until_upgraded(world, DEV, limit=300)


def test_clusters_of_one_name_in_two_subscriptions_are_two_clusters():
    world, elsewhere = fleet_of(), "aaaaaaaa-2222-3333-4444-555555555555"
    other = world.add_cluster(DEV, [live_pool(count=1)], subscription=elsewhere)
    here = listed(DEV, subscriptionId=world.cluster_id.subscription_id)
    apply(world, wave("dev", here), wave("prod", listed(DEV, subscriptionId=elsewhere.upper())))

    world.release(NEW, event=False)
    until_upgraded(world, DEV)
    assert str(world.version(other)) == OLD

    until(world, lambda: {str(pool.version) for pool in world.pools(other).values()} == {NEW})


def test_max_concurrent_spans_versions_and_requests():
    world = fleet_of("asked", versions=[OLD, NEW, "1.33.2", "1.33.3"])
    world.add_cluster("ahead", version="1.33.2")
    apply(world, wave("all", DEV, "ahead", listed("asked", channel="none"), maxConcurrent=1))
    until(world, lambda: touched(world))

    world.upload("upgrade", NEW, cluster=cluster("asked"))
    world.run_for(15)
    assert row(world, "asked").waits_for == "Waits for one of the 1 slots of the wave all."
    until_upgraded(world, "ahead", version="1.33.3")

    assert list(spans(world)) == [DEV, "asked", "ahead"]
    assert most_at_once(list(spans(world).values())) == 1


def test_a_run_that_began_before_there_was_a_limit_counts_against_it():
    world = fleet_of("second", versions=[OLD, NEW])
    apply(world, soak="3m")
    world.upload("upgrade", NEW)
    world.run_for(5)

    apply(world, wave("all", DEV, "second", maxConcurrent=1))
    until_upgraded(world, DEV, "second")

    assert most_at_once(list(spans(world).values())) == 1


def test_a_request_that_could_never_get_a_slot_is_refused_rather_than_left_waiting():
    world = fleet_of()
    apply(world, wave("all", DEV, maxConcurrent=1))
    policy = policies.in_force(replace(world.ports, subscription_id=None))

    assert "subscriptionId" in policy_refusal.refusal(policy, world.cluster_id, None).fix


FAULTS = {
    "killed before": lambda world, write: world.die_at(write, "before"),
    "killed after": lambda world, write: world.die_at(write, "after"),
    "frozen": lambda world, write: world.stall_at(write, 70),
    "reply lost": lambda world, write: world.lose_reply_at(write),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_waves_and_limits_hold_when_wakeups_are_doubled_or_lost_and_workers_fail(fault):
    world = fleet_of("a", "b", "c")
    apply(world, wave("dev", DEV), wave("prod", "a", "b", "c", maxConcurrent=2))
    world.host.double_wakeups(math.inf)
    for number in range(1, 12):
        world.at(number * 47, world.host.lose_wakeups)
    for number in range(20):
        world.at(number * 83, partial(FAULTS[fault], world, 2 + number * 7 % 31))

    world.release(NEW)
    until_upgraded(world, DEV, "a", "b", "c", limit=6 * 3600)

    dev, *prod = spans(world).values()
    assert dev[1] < min(start for start, _ in prod)
    assert most_at_once(prod) <= 2
    assert [entry.state for entry in world.client.history()] == ["done"] * 4


def test_an_idle_fleet_asks_aks_once_a_sweep_for_each_subscription_and_region():
    world = fleet_of("a", "b")
    apply(world, wave("all", DEV, "a", "b"))
    world.run_for(SWEEP)
    calls, invocations = len(world.arm.calls), len(world.host.invocations)

    world.run_for(3600)

    assert len(world.arm.calls) - calls == 12
    assert [each.function for each in world.host.invocations[invocations:]] == ["sweep"] * 12


def test_a_subscriptions_clusters_are_looked_at_in_turn_so_that_aks_throttles_none(caplog):
    names = [f"aks{number}" for number in range(25)]
    world = fleet_of(*names)

    apply(world, wave("all", *names))
    world.run_for(2 * SWEEP)

    assert [each.waits_for for each in world.client.overview().rows] == [None] * 25
    assert "Throttled" not in caplog.text


@pytest.mark.parametrize(("under_way", "at_once"), [(0, 6), (4, 2), (8, 0)])
def test_fewer_are_looked_at_at_once_in_a_subscription_whose_runs_need_the_calls(under_way, at_once):
    busy, idle = [f"busy{number}" for number in range(under_way)], [f"idle{number}" for number in range(8)]
    world = fleet_of(*busy, *idle, versions=(OLD, NEW))
    for name in busy:
        world.upload("upgrade", NEW, clusterName=name)
        world.run_for(15)
    assert [name for name in busy if run_of(world, name).state.has_ended] == []
    before = len(world.arm.calls)

    def looked_at():
        return sum(any(f"/{name}" in call.path for call in world.arm.calls[before:]) for name in idle)

    apply(world, wave("all", *idle), soak="1h")
    assert looked_at() == at_once
    world.run_for(SWEEP)
    assert looked_at() == len(idle)


def test_waiting_for_azure_does_not_use_up_the_subscriptions_listings_of_pools():
    def listings(operation_seconds):
        world = World(operation_seconds=operation_seconds)
        assert world.request("create").state == "done"
        return sum(call.path.endswith("/agentPools") for call in world.arm.calls)

    assert listings(600) == listings(60)
