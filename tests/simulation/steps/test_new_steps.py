"""What it takes to add a step, and what a release does with one that it lacks."""

import json
from datetime import timedelta

import pytest

from poolshift.engine.reconcile.outcomes import Done, Wait
from poolshift.engine.steps.registry import PERFORMERS, performs
from poolshift.model.api.answer import State
from poolshift.model.api.plan import Plan
from poolshift.model.api.steps import KINDS, Preflight, Soak, Step, UnknownStep, optional
from poolshift.model.policy import Gate
from poolshift.planning.plan import step_order
from tests.memory.manifests import deployment
from tests.memory.world import World
from tests.simulation.moves import bad_on_twin, run_until_ended, with_twin
from tests.simulation.shop import SHOP, codes, done, set_policy

pytestmark = pytest.mark.slow


class WarmCaches(Step):
    """It warms a quarter more of the caches at each turn, and asks for approval before each turn but the first."""

    name: str = "warm-caches"
    percent: int = optional(100)
    requests: int = optional(0)

    def seconds(self, timings):
        return 1000


@performs(WarmCaches)
def warm_caches(ctx, step):
    step.requests += 1
    if step.requests < 3:
        return Wait(ctx.after(30), "Warming.")
    more = step.model_copy(update={"percent": step.percent + 25, "requests": 0, "awaits_approval": True})
    return Done(f"Warmed {step.twins[0]} to {step.percent}%.", then=[more] if step.percent < 100 else [])


class Look(Step):
    name: str = "look"
    is_disruptive = False


class DropCaches(Step):
    name: str = "drop-caches"
    gate = Gate.DELETE
    is_undoable = False


performs(Look)(lambda _ctx, _step: Done())
performs(DropCaches)(lambda ctx, _step: Wait(ctx.after(30), "Dropping."))


@pytest.fixture
def add_step(monkeypatch):
    """Puts a step into what `migrate` plans: after the move, or before it."""
    migrate = step_order.migrate

    def add(kind=WarmCaches, *, is_first=False, **fields):
        step = kind(description="Warm the caches of usergreen", pools=["userblue"], twins=["usergreen"], **fields)
        order = (lambda pairs: [step, *migrate(pairs)]) if is_first else (lambda pairs: [*migrate(pairs), step])
        monkeypatch.setattr(step_order, "migrate", order)

    return add


@pytest.fixture
def world(add_step):
    add_step()
    world = World(manifests=SHOP)
    done(world, "create")
    return world


@pytest.fixture
def deploy_again(monkeypatch):
    """Takes the kind away, as a downgrade does. The function that it returns brings it back."""
    monkeypatch.delitem(KINDS, "warm-caches")
    monkeypatch.delitem(PERFORMERS, WarmCaches)

    def deploy():
        KINDS["warm-caches"], PERFORMERS[WarmCaches] = WarmCaches, warm_caches

    return deploy


def approve(world, gate="step"):
    keys = {"clusterName": "aks-test", "resourceGroup": "rg-test", "runId": world.record().run.id, "gate": gate}
    name = f"approval-{world.clock.seconds}-{len(world.ports.approvals.blobs)}.json"
    world.ports.approvals.put(name, json.dumps(keys).encode())
    return f"_approvals/{name}"


def stored_version(world):
    (blob,) = (blob for name, blob in world.ports.state.blobs.items() if name.startswith("clusters/"))
    return json.loads(blob.data)["schemaVersion"]


def awaited(world):
    run = world.record().run
    return run.state, run.status.gate, run.current_step.percent


def test_a_step_from_one_file_is_planned_estimated_and_run(world, add_step):
    plan = world.request("migrate", dryRun=True).plan
    assert plan.summary == "Fence userblue and move the pods to usergreen."
    planned = plan.steps[-1]
    assert (planned.name, planned.description) == ("warm-caches", "Warm the caches of usergreen")
    add_step(Look)
    assert plan.estimate.seconds - world.request("migrate", dryRun=True).plan.estimate.seconds == 1000
    add_step()
    assert "Warmed usergreen to 100%." in done(world, "migrate").message


def test_a_step_loops_with_its_parameter_and_each_approval_opens_one_turn(world, add_step):
    add_step(percent=50)
    name = world.upload("migrate")
    world.run_for(3600)
    assert awaited(world) == (State.AWAITING_APPROVAL, "step", 75)
    approve(world)
    world.run_for(3600)
    assert awaited(world) == (State.AWAITING_APPROVAL, "step", 100)
    approve(world)
    answer = run_until_ended(world, name)
    assert answer.state is State.DONE
    assert "Warmed usergreen to 50%. Warmed usergreen to 75%. Warmed usergreen to 100%." in answer.message


def test_neither_another_gate_nor_an_early_or_second_approval_opens_a_step(world, add_step):
    add_step(percent=50)
    world.upload("migrate")
    world.run(until=lambda: world.record().active_run and world.record().run.has_begun)
    early = approve(world)
    approve(world, "delete")
    world.run_for(3600)
    assert (world.answer(early).state, awaited(world)) == (State.REFUSED, (State.AWAITING_APPROVAL, "step", 75))
    approve(world)
    approve(world)
    world.run_for(3600)
    assert awaited(world) == (State.AWAITING_APPROVAL, "step", 100)


def test_a_step_that_disrupts_nothing_still_waits_for_its_own_approval(world, add_step):
    add_step(Look, is_first=True, awaits_approval=True)
    name = world.upload("migrate")
    world.run_for(3600)
    assert (world.answer(name).state, world.watcher.evictions) == (State.AWAITING_APPROVAL, [])
    approve(world)
    assert run_until_ended(world, name).state is State.DONE


def test_a_step_declares_the_policys_gate_and_that_it_cannot_be_undone(world, add_step):
    add_step(DropCaches)
    set_policy(world, "defaults: {requireApproval: [delete]}")
    assert world.request("migrate").gate is Gate.DELETE
    assert world.request("rollback", None, dryRun=True).state is State.DONE
    approve(world, "delete")
    world.run_for(60)
    refusal = world.request("rollback", None)
    assert (refusal.state, "which cannot be undone" in refusal.message) == (State.REFUSED, True)


def test_a_soak_with_a_duration_of_its_own_does_not_take_the_policys(world, add_step):
    add_step(Soak, duration=timedelta(minutes=2))
    began = world.clock.seconds
    assert "Soaked for 2" in done(world, "migrate").message
    assert 120 < world.clock.seconds - began < 1800


def test_a_record_leaves_the_first_format_only_while_it_holds_a_steps_own_fields(world, add_step):
    assert stored_version(world) == 1
    add_step(percent=75)
    world.request("migrate")
    assert stored_version(world) == 2
    approve(world)
    world.run_for(3600)
    assert (world.record().run.state, stored_version(world)) == (State.DONE, 2)
    done(world, "delete")
    assert stored_version(world) == 1


def test_a_new_step_keeps_to_freezes(world, deploy_again):
    world.request("migrate")  # It stops short of the step.
    set_policy(world, "defaults: {freezes: [{from: 2026-01-05, to: 2026-01-05}]}")
    deploy_again()
    world.run_for(3600)
    run = world.record().run
    assert (run.state, run.status.held_by, run.current_step.name) == (State.WAITING, "freeze", "warm-caches")


def test_moved_pods_are_watched_while_a_freeze_holds_a_new_step(add_step, deploy_again):
    add_step()
    world = with_twin(deployment("late", 4, annotations=bad_on_twin(fails_after_seconds=1800)))
    name = world.upload("migrate")
    world.run(until=lambda: (answer := world.answer(name)) and answer.state is State.BLOCKED)
    set_policy(world, "defaults: {freezes: [{from: 2026-01-05, to: 2026-01-05}]}")
    deploy_again()
    answer = run_until_ended(world, name)
    assert (answer.state, answer.findings[0].object) == (State.ROLLED_BACK, "Deployment/default/late")


def test_an_ungated_first_step_gets_no_run_past_its_approval(world, add_step):
    add_step(Look, is_first=True)
    set_policy(world, "defaults: {requireApproval: [request]}")
    assert world.request("migrate").state is State.AWAITING_APPROVAL
    assert world.watcher.evictions == []


def test_a_release_that_lacks_a_step_blocks_at_it_until_one_that_has_it_is_back(world, add_step, deploy_again):
    add_step(percent=125)
    answer = world.request("migrate")
    assert (answer.state, codes(answer, "blocker")) == (State.BLOCKED, {("unknown-step", "Cluster/aks-test")})
    world.run_for(3600)  # The record is written again meanwhile, and has to keep the parameter.
    assert isinstance(world.record().run.current_step, UnknownStep)
    deploy_again()
    assert "Warmed usergreen to 125%." in done(world, "resume", version=None).message


@pytest.mark.usefixtures("deploy_again")
def test_a_run_can_be_rolled_back_from_a_step_that_is_lacking(world):
    world.request("migrate")
    assert world.request("rollback", None).state is State.ROLLED_BACK
    assert set(world.pools()) == {"sys", "userblue"}


def test_every_kind_has_its_function_and_is_read_as_that_kind():
    assert set(KINDS.values()) == {Preflight, *PERFORMERS}  # The runner performs the first step itself.
    steps = [{"name": name, "description": "", "version": "1.33.3"} for name in KINDS]
    assert [type(step) for step in Plan.model_validate({"summary": "", "steps": steps}).steps] == [*KINDS.values()]


def test_two_functions_cannot_claim_one_step():
    with pytest.raises(ValueError, match="Two functions perform the step Soak"):
        performs(Soak)(lambda _ctx, _step: None)


def test_two_kinds_cannot_share_a_name():
    with pytest.raises(ValueError, match="Two kinds of step are named soak"):

        class Steep(Step):
            name: str = "soak"
