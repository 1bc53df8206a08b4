"""What passes is waited out. What does not is reported in Azure's own words."""

import math

import pytest

from poolshift.model.api.answer import State
from tests.memory.manifests import live_pool
from tests.memory.world import World
from tests.simulation.moves import control, finding
from tests.simulation.shop import SHOP, changes, done, refused

pytestmark = pytest.mark.slow


def puts(world, target):
    return [write for write in changes(world) if (write.verb, write.target) == ("PUT", target)]


@pytest.mark.parametrize("status", [429, 500, 502, 503])
@pytest.mark.parametrize(("method", "path"), [("GET", "agentPools$"), ("PUT", "."), ("GET", "/operations/")])
def test_throttling_and_server_errors_are_waited_out(status, method, path):
    world = World()
    world.arm.fail_requests(status, times=3, method=method, path=path)
    done(world, "create")
    assert world.pool("usergreen").is_ready


@pytest.mark.parametrize("status", [400, 403, 404, 410])
def test_an_operation_that_cannot_be_polled_is_judged_by_its_resource(status):
    world = World()
    world.arm.fail_requests(status, times=math.inf, path="/operations/")
    done(world, "create")
    assert (world.pool("usergreen").is_ready, len(puts(world, "aks-test/agentPools/usergreen"))) == (True, 1)


def test_retry_after_is_honoured():
    world = World()
    world.arm.fail_requests(429, method="PUT", retry_after=200)
    done(world, "create")
    first, second = puts(world, "aks-test")
    assert second.at - first.at >= 200


def test_a_busy_cluster_is_waited_for():
    world = World()
    world.arm.keep_busy("aks-test", 1500)
    name = world.upload("create")
    world.run_for(600)
    assert world.answer(name).state is State.WAITING
    assert world.outcome(name).state is State.DONE


def test_no_function_sleeps_through_an_operation():
    world = World(operation_seconds=900)
    done(world, "create")
    assert max(each.ended - each.started for each in world.host.invocations) < 1


def test_a_refusal_before_anything_has_changed_frees_the_cluster():
    world = World()
    world.arm.fail_requests(403, "LinkedAuthorizationFailed", method="PUT", message="needs sharedkeys/read")
    answer = world.request("create")
    assert answer.state is State.REFUSED
    assert "LinkedAuthorizationFailed: needs sharedkeys/read" in answer.message
    assert "identity" in finding(answer, "azure-refused").fix
    done(world, "create")


def test_a_refusal_part_way_blocks_and_is_sent_again_only_on_resume():
    world = World()
    world.arm.fail_requests(400, "InsufficientSubnetSize", method="PUT", path="usergreen", message="no room")
    answer = world.request("create")
    assert (answer.state, "poolshift resume rg-test/aks-test" in answer.next) == (State.BLOCKED, True)
    world.run_for(3600)
    assert len(puts(world, "aks-test/agentPools/usergreen")) == 1
    assert control(world, "resume").state is State.DONE


@pytest.mark.parametrize("way_on", ["resume", "create"])
def test_a_half_built_twin_is_reported_and_can_be_finished(way_on):
    world = World()
    world.arm.fail_operation("usergreen", "ZonalAllocationFailed", "No capacity in zone 2.")
    answer = world.request("create")
    assert (answer.state, "No capacity in zone 2." in answer.message) == (State.BLOCKED, True)
    if way_on == "create":
        assert "usergreen is half-built" in control(world, "stop").message
        assert world.request("migrate").state is State.REFUSED
    assert world.request(way_on).state is State.DONE
    assert world.pool("usergreen").is_ready


def test_a_half_built_twin_can_be_removed():
    world = World()
    world.arm.fail_operation("usergreen", "QuotaExceeded", "Too few cores.")
    world.request("create")
    assert control(world, "rollback").state is State.ROLLED_BACK
    assert set(world.pools()) == {"sys", "userblue"}


def test_a_failed_control_plane_upgrade_is_not_taken_for_done():
    world = World()
    world.arm.fail_operation("aks-test", "InternalOperationError", "Try again.")
    assert world.request("create").state is State.BLOCKED
    control(world, "stop")
    done(world, "create")
    assert len(puts(world, "aks-test")) == 2


def test_an_operation_that_another_displaced_is_sent_again():
    world = World()
    world.arm.fail_operation("usergreen", "AKSOperationPreempted", "Displaced.")
    done(world, "create")


@pytest.mark.parametrize("status", [403, 404])
def test_an_operation_that_cannot_be_polled_is_followed_through_its_resource(status):
    world = World()
    world.arm.fail_requests(status, times=100, path="/operations/")
    done(world, "create")
    assert len(puts(world, "aks-test/agentPools/usergreen")) == 1


def test_a_twin_that_azure_altered_blocks_until_that_is_accepted():
    world = World()
    handle = world.arm.handle

    def rewrite(method, url, headers=None, body=None):
        if method == "PUT" and "usergreen" in url:
            body["properties"]["maxPods"] = 33
        return handle(method, url, headers, body)

    world.arm.handle = rewrite
    answer = world.request("create")
    assert answer.state is State.BLOCKED
    assert "maxPods" in finding(answer, "twin-differs").message
    waivers = [{"code": "twin-differs", "object": "NodePool/usergreen"}]
    assert control(world, "resume", waivers=waivers).state is State.DONE


def test_an_api_server_that_never_answers_ends_in_a_reason():
    world = World(manifests=SHOP)
    world.kube.go_down(math.inf)
    answer = world.request("create")
    assert (answer.state, changes(world)) == (State.REFUSED, [])
    assert "VNet" in finding(answer, "unreachable").fix


def test_the_signed_url_of_an_operation_is_in_no_answer_or_history():
    world = World()
    name = world.upload("create")
    world.run_for(20)
    (pending,) = world.record().run.pending.values()
    signature = pending.url.rpartition("&")[2]
    shown = [world.answer(name), *world.client.history()]
    assert not any(signature.encode() in each.to_bytes() for each in shown)


def test_a_pool_with_no_room_for_poolshifts_tags_is_refused_before_the_control_plane_moves():
    def with_tags(count):
        return World([live_pool(tags={f"tag{number}": "x" for number in range(count)})])

    assert finding(refused(with_tags(49), "create"), "too-many-tags").object == "NodePool/userblue"
    done(with_tags(48), "create", "migrate", "delete")


def test_a_twin_on_which_aks_turns_local_dns_on_is_still_a_true_copy():
    pools = [live_pool(localDNSProfile={"mode": "Preferred"})]
    world = World(pools, version="1.36.2", versions=["1.36.2", "1.37.1"])
    done(world, "create", version="1.37.1")
    states = [world.pool(name).properties["localDNSProfile"]["state"] for name in ("userblue", "usergreen")]
    assert states == ["Disabled", "Enabled"]


def test_a_412_for_an_etag_that_has_not_changed_is_a_refusal_within_minutes():
    world = World()
    world.arm.fail_requests(412, "PreconditionFailed", times=math.inf, method="PUT", message="No match.")
    answer = world.request("create", limit=300)
    assert answer.state is State.REFUSED
    assert "PreconditionFailed: No match." in finding(answer, "azure-refused").message


def test_a_412_part_way_is_sent_again_only_on_resume():
    world = World([live_pool(enableAutoScaling=True, minCount=1, maxCount=6)])
    done(world, "create")
    world.arm.fail_requests(412, "PreconditionFailed", times=math.inf, method="PUT")
    assert world.request("migrate", limit=300).state is State.BLOCKED
    sent = len(puts(world, "aks-test/agentPools/userblue"))
    world.run_for(3600)
    assert len(puts(world, "aks-test/agentPools/userblue")) == sent
    world.arm.calm_down()
    world.arm.fail_requests(412, "PreconditionFailed", method="PUT")
    assert control(world, "resume").state is State.DONE


def test_a_412_that_only_a_stale_read_explains_is_waited_out():
    world = World([live_pool(enableAutoScaling=True, minCount=1, maxCount=6)], operation_seconds=1)
    done(world, "create")
    world.arm.lag(world.cluster_id, 100)
    url = f"https://arm.invalid{world.cluster_id.arm_id}/agentPools/userblue?api-version=2025-10-01"
    world.arm.handle("PUT", url, None, {"properties": {"tags": {"by": "someone"}}})
    done(world, "migrate")
    assert len(puts(world, "aks-test/agentPools/userblue")) > 2
    assert world.pool("userblue").tags["by"] == "someone"


def test_twins_that_fail_for_being_created_together_are_retried_one_by_one():
    world = World([live_pool(name, 1) for name in ("a", "c", "d")], unconfirmed=["parallel-creation"])
    done(world, "create")
    assert [len(puts(world, f"aks-test/agentPools/{name}")) for name in ("ab", "cb", "db")] == [1, 2, 2]


@pytest.mark.parametrize("how", ["refused", "failed"])
def test_a_twin_is_retried_only_once(how):
    world = World([live_pool(name, 1) for name in ("a", "c")], unconfirmed=["parallel-creation"])
    fail = {
        "refused": lambda: world.arm.fail_requests(400, method="PUT", path="/cb", message="No capacity."),
        "failed": lambda: world.arm.fail_operation("cb", "AllocationFailed", "No capacity."),
    }
    world.when(lambda: world.pool("cb"), fail[how])
    answer = world.request("create")
    world.run_for(3600)
    assert (answer.state, "No capacity." in answer.message) == (State.BLOCKED, True)
    assert len(puts(world, "aks-test/agentPools/cb")) == 2
    assert control(world, "resume").state is State.DONE
