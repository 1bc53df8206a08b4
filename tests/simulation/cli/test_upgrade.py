"""`upgrade` and `plan CLUSTER --to` against the real engine, in virtual time."""

import shlex
import shutil

import pytest

from poolshift.engine.store.policies import ANSWER_NAME
from tests.memory.manifests import budget, deployment, live_pool, pod
from tests.memory.world import SUBSCRIPTION_ID, VERSIONS
from tests.simulation.cli.test_local import UPGRADE, Laptop, press_ctrl_c
from tests.unit.cli.shell import poolshift, quick_world

pytestmark = pytest.mark.slow

SHOP = [deployment("web", 4), budget("web", max_unavailable=1)]
WAIVER = "bare-pod:Pod/default/debug"
ELSEWHERE = "99999999-2222-3333-4444-555555555555"
LISTING = f"^/subscriptions/{SUBSCRIPTION_ID}/providers/Microsoft.ContainerService/managedClusters$"


def world_with(manifests=SHOP, **options):
    world = quick_world(manifests=manifests, **options)
    world.ports.config.write("fleet.yaml", b"defaults: {soak: 0s}")
    world.run(until=lambda: world.answer(ANSWER_NAME))
    world.run_for(30)
    world.writes.clear()
    return world


def upgrade(world, *options, to="1.33", **overrides):
    return poolshift(world, "upgrade", "aks-test", "--to", to, *options, **overrides)


def answering(answer):
    return {"can_ask": lambda: True, "ask": answer}


def requests(world):
    return [entry.request for entry in world.client.history()]


def has_evicted(world):
    return any(write.verb == "evict" for write in world.writes)


def interrupted(world, *options, to="1.33", when=has_evicted):
    def sleep(seconds):
        if when(world):
            raise KeyboardInterrupt
        world.run_for(seconds)

    assert upgrade(world, "--yes", *options, to=to, sleep=sleep).code == 130


def planned_cluster(world, typed, *options):
    result = poolshift(world, "plan", typed, "--to", "1.33", *options)
    assert result.code == 0, result.err
    return result.out.removeprefix("Plan for ").partition(":")[0]


def test_it_shows_the_plan_asks_and_follows_the_run_to_its_end():
    world, questions = world_with(), []

    result = upgrade(world, "--reason", "change 4711", **answering(lambda question: not questions.append(question)))

    assert (result.code, questions) == (0, ["Upgrade rg-test/aks-test to 1.33.3?"])
    assert result.out.index("userblue → usergreen") < result.out.index("✓ done")
    assert {name: str(pool.version) for name, pool in world.pools().items()} == {"sys": "1.33.3", "usergreen": "1.33.3"}
    assert [request.reason for request in requests(world)] == ["change 4711"]


def test_json_is_one_answer_and_the_plan_goes_to_stderr():
    result = upgrade(world_with(), "--yes", "--json")

    assert (result.code, result.json["state"]) == (0, "done")
    assert "userblue → usergreen" in result.err


@pytest.mark.parametrize(
    ("overrides", "code", "said"),
    [({}, 2, "--yes"), (answering(lambda _: False), 3, "Nothing was submitted")],
    ids=["no terminal", "declined"],
)
def test_nothing_is_uploaded_without_consent(overrides, code, said):
    world = world_with()

    result = upgrade(world, "--json", **overrides)

    assert (result.code, result.json["requestId"], world.writes) == (code, None, [])
    assert said in result.err


def test_a_patch_that_is_released_while_it_asks_is_not_what_is_submitted():
    world = world_with()

    result = upgrade(world, **answering(lambda _: not world.arm.release("1.33.4")))

    assert (result.code, str(world.version())) == (0, "1.33.3")


def test_a_blocked_plan_submits_nothing_and_a_waiver_lets_it_run():
    world = world_with([*SHOP, pod("debug")])

    blocked = upgrade(world, "--yes", "--json")

    assert (blocked.code, blocked.json["state"], blocked.json["plan"]["blocked"]) == (3, "refused", True)
    assert world.writes == []
    assert upgrade(world, "--yes", "--waive", WAIVER).code == 0


def test_nothing_to_do_is_done_without_a_question_or_an_upload():
    world = world_with()

    result = upgrade(world, "--json", to="1.32.7", **answering(pytest.fail))

    assert (result.code, result.json["state"], world.writes) == (0, "done", [])
    assert "Nothing to do" in result.json["message"]


def test_latest_patch_stays_within_the_minor_and_passes_over_a_preview():
    world = world_with(version="1.32.6", versions=VERSIONS, preview_versions=["1.32.8"])

    assert upgrade(world, "--yes", to="latest-patch").code == 0
    assert str(world.version()) == "1.32.7"
    assert "Nothing to do" in upgrade(world, to="latest-patch").out


def test_latest_patch_goes_on_with_twins_that_stand():
    world = world_with(version="1.32.6")
    world.request("create", "1.32.7")
    world.arm.release("1.32.8")

    assert upgrade(world, "--yes", to="latest-patch").code == 0
    assert str(world.pool("usergreen").version) == "1.32.7"


def test_node_image_keeps_the_version_and_pool_selects():
    world = world_with(pools=[live_pool(), live_pool("batchblue")])
    world.arm.release_node_image()

    assert upgrade(world, "--yes", "--pool", "UserBlue", to="node-image").code == 0
    assert (set(world.pools()), str(world.version())) == ({"sys", "usergreen", "batchblue"}, "1.32.7")


@pytest.mark.parametrize(("first", "again"), [("1.33", "1.33"), ("1.33", "1.33.3"), ("latest-patch", "latest-patch")])
def test_the_same_command_follows_the_run_that_it_began(first, again):
    world = world_with(version="1.32.6")
    interrupted(world, to=first)
    world.arm.release("1.33.4")
    world.arm.release("1.32.8")

    result = upgrade(world, "--json", to=again)

    assert (result.code, result.json["state"], len(requests(world))) == (0, "done", 1)
    assert "Plan for" not in result.err


def test_another_request_is_queued_behind_the_run_once_however_often_it_is_given():
    world = world_with()
    interrupted(world, when=lambda world: world.pool("usergreen"))
    assert poolshift(world, "pause", "aks-test", "--wait").code == 5

    first, second = (upgrade(world, "--yes", "--pool", "sys") for _ in range(2))

    assert "This would come after it" in first.out
    assert (first.code, second.code, len(world.client.queue(world.cluster_id))) == (5, 5, 1)


def test_a_new_waiver_reaches_the_run_that_it_blocked_but_does_not_end_a_pause():
    world = world_with()
    stray = pod("debug", spec={"nodeSelector": {"agentpool": "userblue"}, "tolerations": [{"operator": "Exists"}]})
    world.when(lambda: has_evicted(world), lambda: world.kube.apply(stray))
    assert upgrade(world, "--yes").code == 3
    assert upgrade(world, "--waive", WAIVER).code == 2
    poolshift(world, "pause", "aks-test", "--wait")
    assert upgrade(world, "--yes", "--waive", WAIVER).code == 5
    assert poolshift(world, "resume", "aks-test", "--wait").code == 3

    result = upgrade(world, "--yes", "--waive", WAIVER, "--json")

    assert (result.code, result.json["state"]) == (0, "done")


def test_without_a_deployment_it_suggests_local():
    result = upgrade(world_with(), "--yes", has_deployment=lambda: False, ports=pytest.fail)

    assert result.code == 1
    assert "--local" in result.err


def test_the_next_command_of_a_plan_carries_that_plan_out():
    world = world_with([*SHOP, pod("debug")])
    options = "--pool", "userblue", "--waive", WAIVER, "--reason", "it's $due", "--subscription", SUBSCRIPTION_ID

    planned = poolshift(world, "plan", "aks-test", "--to", "1.33", *options)

    assert (planned.code, world.writes) == (0, [])
    _, program, *words = shlex.split(planned.out.splitlines()[-1])
    assert (program, words) == ("poolshift", ["upgrade", "aks-test", "--to", "1.33.3", *options[6:], *options[:6]])
    assert poolshift(world, *words, "--yes").code == 0
    assert (str(world.pool("usergreen").version), str(world.pool("sys").version)) == ("1.33.3", "1.32.7")


def test_a_plan_leads_to_local_where_nothing_is_deployed_and_nowhere_when_it_is_blocked():
    world = world_with()

    clear = poolshift(world, "plan", "aks-test", "--to", "1.33", has_deployment=lambda: False, ports=pytest.fail)
    blocked = poolshift(world, "plan", "aks-test", "--to", "1.99")

    assert clear.out.splitlines()[-1] == "Next: poolshift upgrade aks-test --to 1.33.3 --local"
    assert (blocked.code, "Next:" in blocked.out) == (3, False)
    assert "targetVersion is --to" in blocked.out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["plan", "aks-test"], "poolshift plan aks-test --to latest-patch"),
        (["plan", "rg-test/aks-test"], "--to"),
        (["plan", "request.json", "--to", "1.33"], "leave --to out"),
        (["plan", "request.json", "--pool", "userblue"], "need --to"),
        (["plan", "aks-test", "--to", "latest"], "latest-patch"),
        (["upgrade", "aks-test", "--to", ""], "--to cannot be"),
        (["upgrade", "aks-test", "--to", "1.33", "--pool", "a,b"], "repeat --pool"),
        (["upgrade", "aks-test", "--to", "1.33", "--pool", ""], "--pool cannot be"),
        (["upgrade", "aks-test", "--to", "1.33", "--waive", "bare-pod"], "CODE:OBJECT"),
        (["upgrade", "aks-test", "--to", "1.33", "--subscription", "Production"], "GUID"),
        (["upgrade", "aks-test", "--to", "1.33", "--subscription", ""], "GUID"),
        (["upgrade", "a/b/c", "--to", "1.33"], "ARM id"),
    ],
)
def test_a_mistake_is_explained_before_azure_is_asked(words, said):
    world = quick_world(host=False)

    result = poolshift(world, *words)

    assert (result.code, world.arm.calls) == (2, [])
    assert said in result.err


def test_a_cluster_is_found_by_any_of_its_names_on_any_page_and_shown_as_azure_spells_it():
    world = quick_world(host=False)
    last = [world.add_cluster(f"AKS-{number}", group="RG-Many") for number in range(11)][-1]
    world.add_cluster("aks-10", group="rg-far", subscription=ELSEWHERE)

    for typed in ("aks-10", "rg-many/Aks-10", last.arm_id.upper()):
        assert planned_cluster(world, typed) == "RG-Many/AKS-10"
    assert planned_cluster(world, "aks-10", "--subscription", ELSEWHERE) == "rg-far/aks-10"
    assert poolshift(world, "plan", last.arm_id, "--to", "1.33", "--subscription", ELSEWHERE).code == 2


@pytest.mark.parametrize("typed", ["aks-test", "aks-tset", "rg-none/aks-test"])
def test_an_ambiguous_or_unknown_name_lists_the_candidates(typed):
    world = quick_world(host=False)
    world.add_cluster("AKS-Test", group="rg-other")

    result = poolshift(world, "upgrade", typed, "--to", "1.33", "--yes")

    assert result.code == 2
    assert all(name in result.err for name in ("rg-test/aks-test", "rg-other/AKS-Test"))


def test_whoever_may_not_list_the_subscription_names_the_group():
    world = quick_world(host=False)
    world.arm.fail_requests(403, "AuthorizationFailed", path=LISTING, times=100)

    bare, absent = (poolshift(world, "plan", typed, "--to", "1.33") for typed in ("aks-test", "rg-test/aks-none"))

    assert (bare.code, absent.code) == (1, 2)
    assert "GROUP/NAME" in bare.err
    assert planned_cluster(world, "rg-test/aks-test") == "rg-test/aks-test"


def test_without_a_subscription_only_an_arm_id_names_a_cluster():
    world = quick_world(host=False)
    nowhere = {"azure": lambda: (world.ports.azure, None)}

    bare = poolshift(world, "plan", "aks-test", "--to", "1.33", **nowhere)

    assert (bare.code, "--subscription" in bare.err) == (2, True)
    assert poolshift(world, "plan", world.cluster_id.arm_id, "--to", "1.33", **nowhere).code == 0


@pytest.mark.parametrize("is_interrupted_again", [False, True])
def test_a_deletion_whose_run_is_lost_is_finished_and_then_the_upgrade(tmp_path, is_interrupted_again):
    laptop = Laptop(tmp_path)
    world = laptop.world
    world.when(lambda: world.pool("userblue").state == "Deleting", press_ctrl_c)
    assert laptop(*UPGRADE, *laptop.policy()).code == 130
    shutil.rmtree(laptop.state)
    assert laptop(*UPGRADE[:-1]).code == 2
    if is_interrupted_again:
        world.when(lambda: world.pool("userblue") is None, press_ctrl_c)
        result = laptop(*UPGRADE, "--json")
        assert (result.code, bool(result.json["runId"])) == (130, True)

    result = laptop(*UPGRADE, "--json")

    assert (result.code, result.json["state"]) == (0, "done")
    assert laptop.runs() == [("delete", "done"), ("upgrade", "done")]
    laptop.assert_upgraded()
