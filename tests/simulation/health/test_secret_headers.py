"""A secret setting that is missing stops a run, and is never held against the twin."""

import pytest
from pydantic import SecretStr

from poolshift.model.api.answer import State
from tests.memory.manifests import deployment
from tests.simulation.moves import blocked, cluster, control, on_first_eviction, run_until_soaking
from tests.simulation.shop import refused

pytestmark = pytest.mark.slow
NAME = "POOLSHIFT_SECRET_SHOP"
POLICY = f"defaults: {{soak: 5m, probes: [{{url: 'https://shop.example', headers: {{X-Key: {NAME}}}}}]}}"


def test_a_run_is_refused_before_anything_changes():
    answer = refused(cluster(deployment("app", 4), policy=POLICY), "upgrade")
    assert f"Setting/{NAME}: The policy takes a header from it, but it is not set." in answer.message


@pytest.mark.parametrize("when", ["move", "soak"])
def test_a_run_that_loses_it_blocks_until_it_is_back(when):
    world = cluster(deployment("app", 4), policy=POLICY)
    world.secrets[NAME] = SecretStr("hunter2")
    if when == "move":
        on_first_eviction(world, world.secrets.clear)
    name = run_until_soaking(world) if when == "soak" else world.upload("upgrade")
    if when == "soak":
        world.secrets.clear()
    world.outcome(name)
    world.run_for(1200)
    blocked(world.answer(name), "secret-missing", f"Setting/{NAME}")
    (fix,) = (each.fix for each in world.answer(name).findings if each.code == "secret-missing")
    assert fix.startswith("# Set it in the app")

    world.secrets[NAME] = SecretStr("hunter2")
    assert control(world, "resume").state is State.DONE
