"""Time in which nothing runs counts neither as soaked nor against a timeout."""

import math

import pytest

from poolshift.engine.errors import ForbiddenError
from poolshift.model.api.answer import State
from tests.memory.manifests import deployment, job
from tests.simulation.moves import LIVE, cluster, control, run_until_soaking, with_twin
from tests.simulation.shop import fenced

pytestmark = pytest.mark.slow

HOURS = 3 * 3600
SOAK = 1800


def stop_running(world):
    world.host.sweeps = False
    world.host.lose_wakeups(math.inf)
    world.run_for(HOURS)
    world.host.calm_down()
    world.host.sweep()


def let_sign_in_expire(world):
    world.kube.go_down(HOURS, ForbiddenError("Unauthorized", "The token has expired."))
    world.run_for(HOURS)
    world.upload("resume", None)


def pause(world):
    control(world, "pause")
    world.run_for(HOURS)
    world.upload("resume", None)


def seconds_until_deletion(world):
    began = world.clock.seconds
    world.run(until=lambda: world.pool(LIVE).is_busy)
    return world.clock.seconds - began


@pytest.mark.parametrize("absence", [stop_running, let_sign_in_expire, pause])
def test_a_soak_goes_on_from_where_it_was_last_watched(absence):
    world = cluster(deployment("web", 4), policy="defaults: {soak: 30m}")
    run_until_soaking(world)
    world.run_for(600)
    absence(world)
    assert seconds_until_deletion(world) == pytest.approx(SOAK - 600, abs=90)
    assert world.record().to_json()["schemaVersion"] == 1


def test_a_slow_queue_does_not_stretch_a_soak():
    world = cluster(deployment("web", 4), policy="defaults: {soak: 30m}")
    run_until_soaking(world)
    world.host.start_seconds["wake"] = 45
    assert seconds_until_deletion(world) == pytest.approx(SOAK, abs=60)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_move_that_is_picked_up_hours_later_has_its_time_again(is_frozen):
    policy = "defaults: {drainTimeout: 10m, jobTimeout: 10m}"
    world = with_twin(job("batch"), policy=policy)
    world.host.retries, world.host.sweeps = True, False
    name = world.upload("migrate")
    if is_frozen:
        world.at(60, lambda: world.stall_at(1, HOURS))
        world.run(until=lambda: world.clock.seconds > HOURS)
    else:
        world.at(60, lambda: world.host.lose_wakeups(math.inf))
        world.run(until=lambda: any(fenced(world, LIVE)))
        stop_running(world)
    back = world.clock.seconds
    assert world.outcome(name).state is State.BLOCKED
    assert world.clock.seconds - back > 300
