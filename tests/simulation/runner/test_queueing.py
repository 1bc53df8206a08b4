"""Every upload gets its answer, and a cluster has one run at a time, whatever happens to the events."""

import json
import math

import pytest

from poolshift.engine.steps import PERFORMERS
from poolshift.engine.triggers.worker import give_up
from poolshift.model.api.answer import State
from poolshift.model.api.steps import CreateTwins
from tests.memory.manifests import deployment, job, pod, stateful_set
from tests.memory.world import World
from tests.simulation.moves import cluster, control, waive, with_twin
from tests.simulation.shop import SHOP, changes, cordoned, done, fenced, work

pytestmark = pytest.mark.slow

NAME = "upgrade-manager.json"


def test_requests_run_in_upload_order_even_if_the_first_event_is_lost():
    world = World(manifests=SHOP)
    world.host.lose_blob_events(1)
    names = [world.upload(action) for action in ("create", "migrate", "delete", "system-upgrade")]
    assert [world.outcome(name).state for name in names] == [State.DONE] * 4
    assert world.ports.requests.blobs == {}


def test_those_behind_a_run_that_does_not_end_done_are_refused():
    world = World(manifests=[pod("bare")])
    first, second = world.upload("create"), world.upload("system-upgrade")
    assert world.outcome(first).state is State.REFUSED
    assert (world.outcome(second).state, changes(world)) == (State.REFUSED, [])
    assert world.answer(first).run_id in world.answer(second).message
    done(world, "system-upgrade")


def test_one_name_can_be_overwritten_and_holds_the_latest_uploads_answer():
    world = World(manifests=SHOP)
    world.upload("create", name=NAME)
    world.run_for(20)
    world.upload("migrate", name=NAME)
    etag = world.ports.requests.blobs[NAME].etag
    world.run_for(1)
    etags = set()
    world.run(until=lambda: etags.add(world.answer(NAME).etag) or world.answer(NAME).state is State.DONE)
    assert etags == {etag}
    assert [(each.request.action, each.state) for each in world.client.history()] == [
        ("create", State.DONE),
        ("migrate", State.DONE),
    ]


def test_doubled_events_make_one_run_and_their_wakeups_die_out():
    world = World(manifests=SHOP)
    world.host.double_blob_events(math.inf)
    world.host.double_wakeups(math.inf)
    done(world, "create", "migrate", "delete")
    assert len(world.client.history()) == 3
    world.run_for(60)
    wakeups = sum(each.function == "wake" for each in world.host.invocations)
    world.run_for(3600)
    assert sum(each.function == "wake" for each in world.host.invocations) == wakeups < 200


@pytest.mark.parametrize("lose", ["lose_blob_events", "lose_wakeups"])
def test_the_sweep_picks_up_what_was_lost(lose):
    world = World()
    getattr(world.host, lose)(1)
    name = world.upload("create")
    world.run_for(200)
    assert changes(world) == []
    assert world.outcome(name).state is State.DONE


def test_the_sweep_revives_a_run_whose_own_wakeup_was_lost():
    world = World()
    world.when(lambda: changes(world), lambda: world.host.lose_wakeups(1))
    done(world, "create")


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b'{"action": "migrat"}', "migrate"), (b"[" * 50, "20"), (b" " * 300_000 + b"{}", "256")],
    ids=["empty", "typo", "deep", "large"],
)
def test_a_bad_upload_is_answered_kept_whole_and_never_retried(data, cause):
    world = World()
    answer = world.outcome(world.upload_bytes("team/ö.json", data))
    assert (answer.state, cause in answer.message) == (State.INVALID, True)
    (kept,) = [name for name in world.ports.results.blobs if name != "team/ö.json"]
    assert (world.ports.results.blobs[kept].data, kept in answer.next) == (data, True)
    assert (world.ports.requests.blobs, world.client.clusters()) == ({}, [])


def test_a_request_cannot_pass_itself_off_as_an_approval():
    answer = World().request("resume", None, gate="delete")
    assert answer.state is State.INVALID


def test_a_record_from_a_newer_release_is_left_untouched():
    world = World()
    done(world, "create")
    path = f"clusters/{world.cluster_id.key}.json"
    newer = json.dumps(json.loads(world.ports.state.blobs[path].data) | {"schemaVersion": 3}).encode()
    world.ports.state.put(path, newer)
    answer = world.request("migrate")
    world.run_for(600)
    assert (answer.state, "schemaVersion 3" in answer.message) == (State.REFUSED, True)
    assert world.ports.state.blobs[path].data == newer


def test_stop_frees_a_blocked_cluster_and_says_what_stands():
    world = with_twin(*SHOP, job("export"))
    migrate = world.upload("migrate")
    assert world.outcome(migrate).state is State.BLOCKED
    queued = world.upload("delete")
    world.run_for(30)
    assert world.answer(queued).state is State.QUEUED

    answer = control(world, "stop")

    assert (answer.state, world.answer(migrate).state) == (State.STOPPED, State.STOPPED)
    assert "userblue and usergreen both stand" in answer.message
    assert world.answer(queued).state is State.REFUSED
    in_use = world.kube.pods("export")[0].node
    assert cordoned(world, "userblue") == [node.name != in_use for node in world.kube.nodes("userblue")]
    assert not any(fenced(world, "userblue"))
    done(world, "migrate", "delete", waivers=waive("long-job", "Job/default/export"))


@pytest.mark.parametrize("replicas", [1, 4, 12])
def test_a_blocked_run_stays_blocked_while_it_looks_again(replicas):
    world = with_twin(stateful_set("db", replicas), deployment("web", replicas))
    world.kube.on_eviction(lambda _pod: "release freeze")
    assert world.request("migrate").state is State.BLOCKED
    world.run_for(5)
    announced = len(world.received.types)
    world.run_for(900)
    assert world.received.types[announced:] == []


def test_stop_lets_an_operation_finish_and_starts_no_other():
    world = World()
    world.upload("create")
    world.run_for(20)
    assert control(world, "stop").state is State.STOPPED
    assert (str(world.version()), set(world.pools())) == ("1.33.3", {"sys", "userblue"})


def test_a_second_stop_frees_a_cluster_that_cannot_even_be_tidied():
    world = with_twin(job("export"))
    world.request("migrate")
    world.kube.deny("patch")
    assert control(world, "stop").state is State.BLOCKED
    answer = control(world, "stop")
    assert (answer.state, "may remain" in answer.message) == (State.STOPPED, True)


@pytest.mark.parametrize("action", ["stop", "pause", "resume"])
def test_a_control_with_no_run_has_nothing_to_do(action):
    assert control(World(), action).message.startswith("Nothing to do")


def test_a_control_for_another_run_is_refused():
    world = World()
    name = world.upload("create")
    world.run_for(5)
    assert control(world, "stop", runId="20200101-000000-abcdef").state is State.REFUSED
    assert control(world, "pause", runId=world.answer(name).run_id).state is State.PAUSED


def test_a_paused_run_starts_nothing_until_it_is_resumed():
    world = cluster()
    name = world.upload("upgrade")
    world.run_for(5)
    control(world, "pause")
    world.run_for(7200)
    assert (world.answer(name).state, len(work(world))) == (State.PAUSED, 1)
    assert control(world, "resume").state is world.answer(name).state is State.DONE


def test_the_history_says_on_whose_word_and_with_which_waivers():
    world = with_twin(job("export"))
    world.request("migrate", reason="ticket 4711", requestedBy="platform team")
    waivers = waive("long-job", "Job/default/export")
    control(world, "resume", waivers=waivers, requestedBy="on call")
    _, migrate, resume = world.client.history(world.cluster_id)
    assert (migrate.request.reason, migrate.request.requested_by) == ("ticket 4711", "platform team")
    assert [each.to_json() for each in migrate.waivers] == waivers
    assert any("on call" in moment.message for moment in migrate.timeline)
    assert (resume.run_id, resume.state) == (migrate.run_id, State.DONE)


def test_a_poisoned_wakeup_blocks_the_run_visibly(monkeypatch):
    world = World()
    world.host.retries = True

    def broken(_ctx, _step):
        raise RuntimeError("a bug")

    with monkeypatch.context() as patch:
        patch.setitem(PERFORMERS, CreateTwins, broken)
        answer = world.request("create")
    assert (answer.state, answer.findings[0].code) == (State.BLOCKED, "worker-failed")
    assert control(world, "resume").state is State.DONE


def test_a_poisoned_wakeup_blocks_nothing_if_the_run_went_on_between_its_deliveries():
    world = World(operation_seconds=600)
    name = world.upload("create")
    world.run_for(1)
    sent = json.dumps({"cluster": world.cluster_id.to_json(), "due": world.clock.now().isoformat()})
    world.run_for(700)
    give_up(world.ports, sent)
    assert world.outcome(name).state is State.DONE
