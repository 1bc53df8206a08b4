"""Approvals, windows and freezes. The clock starts on Monday 5 January 2026, at 09:00 UTC."""

import json
from dataclasses import replace

import pytest

from tests.memory.manifests import behaves, deployment, live_pool, pod
from tests.simulation.fleet.fleets import (
    DEV,
    NEW,
    OLD,
    SWEEP,
    apply,
    approve,
    began,
    fleet_of,
    row,
    run_of,
    touched,
    until,
    until_state,
    until_upgraded,
    versions,
    wave,
)
from tests.simulation.shop import done

pytestmark = pytest.mark.slow

AT_TEN = [{"cron": "0 11 * * MON", "duration": "1h", "timezone": "Europe/Berlin"}]
TODAY = [{"from": "2026-01-05", "to": "2026-01-05"}]


@pytest.fixture
def world():
    return fleet_of(versions=[OLD, NEW])


def awaited(world):
    return until_state(world, "awaiting-approval").status.gate


def add_pool(world):
    pool = live_pool("extra", 1)["properties"] | {"vmSize": "Standard_D4s_v5"}
    world.ports.azure.aks(world.cluster_id).create_pool(replace(world.pool("userblue"), name="extra", properties=pool))
    world.run_for(30)
    world.writes.clear()


def test_a_proposal_passes_its_three_gates_one_by_one_and_each_request_carries_the_plan(world):
    apply(world, wave("dev", DEV), requireApproval=["start", "request", "control-plane", "delete"])

    assert (awaited(world), touched(world)) == ("start", set())
    assert run_of(world).status.plan.summary == f"Upgrade aks-test to {NEW}."
    assert "Create usergreen" in " ".join(world.received.of("poolshift.run.awaiting-approval")[0].data["steps"])
    approve(world, "start")
    assert (awaited(world), touched(world)) == ("control-plane", set())
    approve(world, "control-plane")
    assert (awaited(world), set(world.pools())) == ("delete", {"sys", "userblue", "usergreen"})
    assert run_of(world).status.plan
    approve(world, "delete")
    until_upgraded(world, DEV)


@pytest.mark.parametrize(
    ("gate", "before", "action"),
    [
        ("request", (), "upgrade"),
        ("request", ("create",), "migrate"),
        ("control-plane", (), "create"),
        ("control-plane", (), "system-upgrade"),
        ("delete", ("create", "migrate"), "delete"),
    ],
)
def test_no_small_action_gets_round_a_gate_and_neither_does_resume(world, gate, before, action):
    if before:
        done(world, *before, version=NEW)
    apply(world, requireApproval=[gate])
    world.writes.clear()

    name = world.upload(action, NEW)
    assert awaited(world) == gate
    world.upload("resume", None)
    approve(world, "start")
    world.run_for(SWEEP)
    assert (world.answer(name).gate, touched(world)) == (gate, set())

    approve(world, gate)
    assert world.outcome(name).state == "done"


def test_the_start_gate_does_not_hold_an_uploaded_request(world):
    apply(world, requireApproval=["start"])

    assert world.request("create", NEW).state == "done"


def test_an_approval_counts_only_in_its_own_container_and_for_its_own_run(world):
    apply(world, wave("dev", DEV), requireApproval=["start"])
    place = {"clusterName": DEV, "resourceGroup": "rg-test", "runId": run_of(world).id, "gate": "start"}

    names = [
        world.upload_bytes(f"{number}.json", json.dumps(place | more).encode())
        for number, more in enumerate([{}, {"action": "resume"}])
    ]
    other = approve(world, "start", cluster_name=DEV, resource_group="rg-test", run_id="20260101-000000-abcdef")

    assert [world.answer(name).state for name in names] == ["invalid", "invalid"]
    assert (other.state, awaited(world), touched(world)) == ("refused", "start", set())


def test_a_waves_approval_covers_only_its_wave_version_and_gate():
    world = fleet_of("second", "prod", versions=[OLD, NEW])
    apply(world, wave("dev", DEV, "second"), wave("prod", "prod"), requireApproval=["start"])

    for gate, name, version in [("start", "prod", NEW), ("start", "dev", "1.32.9"), ("delete", "dev", NEW)]:
        assert approve(world, gate, wave=name, version=version).state == "done"
    world.run_for(60)
    assert touched(world) == set()

    approve(world, "start", wave="dev", version=NEW)
    until_upgraded(world, DEV, "second", "prod")


@pytest.mark.parametrize("keys", [{}, {"wave": "dev", "version": NEW}], ids=["run", "wave"])
@pytest.mark.parametrize("change", [add_pool, lambda world: world.release("1.32.9")], ids=["pools", "version"])
def test_a_changed_version_or_pool_set_voids_an_approval(world, keys, change):
    apply(world, wave("dev", DEV), requireApproval=["start"], windows=AT_TEN)
    approve(world, "start", **keys)
    until(world, lambda: run_of(world).status.held_by == "window")

    change(world)
    world.run_for(3700)

    assert (awaited(world), touched(world)) == ("start", set())
    approve(world, "start")
    until(world, lambda: touched(world))


def test_an_approval_of_node_images_does_not_cover_the_next_release():
    world = fleet_of()
    world.arm.release_node_image()
    apply(world, wave("dev", DEV), requireApproval=["start"], nodeImage=True)
    approve(world, "start", wave="dev", version="node-image")
    until_state(world, "done")

    world.arm.release_node_image()

    until_state(world, "awaiting-approval", limit=3600 + 2 * SWEEP)


def test_a_request_replaces_a_proposal_but_inherits_none_of_its_approvals(world):
    apply(world, wave("dev", DEV), requireApproval=["start", "control-plane"])
    approve(world, "control-plane")

    answer = world.request("create", NEW)

    assert answer.gate == "control-plane"
    assert [(entry.origin, entry.state) for entry in world.client.history() if entry.request] == [
        ("policy", "stopped"),
        ("upload", "awaiting-approval"),
    ]


@pytest.mark.parametrize("waves", [(), (wave("dev", DEV, channel="none"),)], ids=["unlisted", "channel"])
def test_a_waiting_proposal_is_withdrawn_when_the_policy_no_longer_wants_it(world, waves):
    apply(world, wave("dev", DEV), windows=AT_TEN)
    assert run_of(world).status.held_by == "window"

    apply(world, *waves)

    assert (run_of(world).state, touched(world)) == ("stopped", set())


@pytest.mark.parametrize("is_proposed", [True, False])
def test_a_run_starts_when_its_window_opens(world, is_proposed):
    apply(world, wave("dev", DEV, channel="patch" if is_proposed else "none"), windows=AT_TEN)
    if not is_proposed:
        world.upload("upgrade", NEW)
    world.run_for(5)
    assert row(world).waits_for == "Outside its window. It goes on at 2026-01-05 10:00 UTC."

    until_upgraded(world, DEV, limit=4000)

    assert 3600 <= began(world, DEV) < 3630


def test_a_run_that_waited_is_checked_again_before_it_starts(world):
    apply(world, wave("dev", DEV), freezes=TODAY)
    assert row(world).waits_for == "In a freeze. It goes on at 2026-01-06 00:00 UTC."
    world.kube.apply(pod("bare"))

    apply(world, wave("dev", DEV))

    assert (run_of(world).state, run_of(world).status.findings[0].code) == ("refused", "bare-pod")
    assert touched(world) == set()


def test_a_change_that_azure_has_taken_is_seen_through_when_the_window_closes(world):
    apply(world, windows=[{"cron": "0 9 * * *", "duration": "35s"}])

    world.upload("upgrade", NEW)
    until(world, lambda: run_of(world) and run_of(world).status.held_by == "window")

    assert (world.record().control_plane.patch, set(world.pools())) == (8, {"sys", "userblue"})


def moving_when_the_window_closes(**behaviour):
    web = deployment("web", 7, annotations=behaves(**behaviour))
    world = fleet_of(manifests=[web], versions=[OLD, NEW], pod_start_seconds=30)
    done(world, "create", version=NEW)
    world.run_for(570 - world.clock.seconds)
    apply(world, windows=[{"cron": "10 * * * *", "duration": "80s"}])
    world.upload("migrate", NEW)
    until(world, lambda: run_of(world).status.held_by == "window")
    return world


def test_evictions_stop_when_the_window_closes_and_go_on_in_the_next():
    world = moving_when_the_window_closes()
    left = {pod.name for pod in world.kube.pods("web", pool="userblue") if not pod.is_terminating}

    world.run_for(3400)
    assert 0 < len(left) < 7
    assert {pod.name for pod in world.kube.pods("web", pool="userblue")} == left

    until(world, lambda: len(world.kube.pods("web", pool="userblue")) < len(left), limit=300)


def test_moved_pods_are_still_watched_and_rolled_back_outside_the_window():
    world = moving_when_the_window_closes(fails_on_version=NEW, fails_after_seconds=200)

    until_state(world, "rolled-back", limit=2400)

    assert (world.kube.pools_of("web"), set(world.pools())) == ({"userblue"}, {"sys", "userblue"})


def test_no_freeze_or_approval_holds_a_rollback(world):
    done(world, "create", "migrate", version=NEW)
    apply(world, requireApproval=["request", "delete"], freezes=TODAY, windows=AT_TEN)

    assert world.request("rollback", None, limit=600).state == "rolled-back"
    assert versions(world) == {OLD, NEW}
    assert set(world.pools()) == {"sys", "userblue"}


@pytest.mark.parametrize("keys", [{}, {"wave": "dev", "version": NEW}], ids=["run", "wave"])
def test_the_sweep_takes_an_approval_whose_event_was_lost(world, keys):
    apply(world, wave("dev", DEV), requireApproval=["start"])
    world.ports.approvals.on_created.clear()

    assert approve(world, "start", **keys) is None

    until(world, lambda: touched(world), limit=SWEEP)


def test_an_unreadable_rollout_record_lets_nothing_through_as_it_may_have_held_a_halt(world):
    world.ports.state.put(f"rollouts/{NEW}.json", b"{")

    answer = world.request("create", NEW)

    assert (answer.state, "unreadable" in answer.message, touched(world)) == ("refused", True, set())
