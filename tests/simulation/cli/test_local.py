"""`--local` against the real engine and a real state folder, with Azure and Kubernetes in memory."""

import json
import re
import shlex
import shutil
from dataclasses import replace

import pytest

from poolshift.cli.local.policy import put_in_force
from poolshift.cli.local_mode import LocalMode
from poolshift.engine.errors import ForbiddenError
from poolshift.engine.steps import deletion
from poolshift.engine.triggers import worker
from tests.contract.stages import stored_in
from tests.memory.manifests import budget, deployment
from tests.unit.cli.shell import poolshift, quick_world, request_file

pytestmark = pytest.mark.slow

SHOP = [deployment("web", 6), budget("web", max_unavailable=1)]
UPGRADE = ("upgrade", "aks-test", "--to", "1.33", "--yes")
SOAK_NOTICE = "Nothing watches a soak while this command is not running"


class Laptop:
    def __init__(self, directory):
        self.world = quick_world(manifests=SHOP, host=False)
        self.directory, self.state = directory, directory / "my state"

    def __call__(self, *words, **overrides):
        return self.paste(*words, "--local", "--state", self.state, **overrides)

    def paste(self, *words, **overrides):
        def local_ports(folder):
            return replace(self.world.ports, driver=folder.driver(), **stored_in(folder))

        parts = {"ports": pytest.fail, "has_deployment": lambda: False, "local_ports": local_ports}
        parts |= {"can_ask": lambda: False, "sleep": self._sleep}
        return poolshift(self.world, *words, **parts | overrides)

    def _sleep(self, _seconds):
        """Each look reads the database, and two a second would show nothing new."""
        assert self.world.clock.seconds < 6 * 3600, "The command would wait for ever."
        self.world.run_for(5)

    def policy(self, waves=(), unlisted="allow", **defaults):
        path = self.directory / "fleet.yaml"
        path.write_text(json.dumps({"unlisted": unlisted, "defaults": {"soak": "20s"} | defaults, "waves": waves}))
        return "--policy", path

    @property
    def evictions(self):
        return sum(write.verb == "evict" for write in self.world.writes)

    def mid_move(self, callback):
        self.world.when(lambda: self.evictions >= 3, callback)

    def interrupted(self, *words):
        self.mid_move(press_ctrl_c)
        result = self(*words)
        assert result.code == 130
        return result

    def runs(self):
        return [(item["action"], item["state"]) for item in self("history", "--json").json]

    def assert_upgraded(self):
        assert {name: str(pool.version) for name, pool in self.world.pools().items()} == {
            "sys": "1.33.3",
            "usergreen": "1.33.3",
        }


class Person:
    """Stands in for the keyboard. A reply may be a function, which is called instead of replying."""

    def __init__(self, *replies):
        self.questions, self._replies, self._next = [], list(replies), None

    def ask(self, question):
        self.questions.append(question)
        self._next = self._replies.pop(0)

    def reply(self):
        reply, self._next = self._next, None
        return reply if isinstance(reply, bool | None) else reply() and None

    @property
    def present(self):
        return {"keyboard": self, "can_ask": lambda: True}


def press_ctrl_c(*_):
    raise KeyboardInterrupt


def sleep_until_soaking(laptop):
    if laptop("status", "aks-test", "--json").json["message"].startswith("Soaking"):
        press_ctrl_c()
    laptop.world.run_for(5)


def next_command(output):
    return shlex.split(output.rpartition("Next: ")[2].splitlines()[0])[1:]


@pytest.fixture
def laptop(tmp_path):
    return Laptop(tmp_path)


def test_an_upgrade_needs_no_deployment_and_logs_to_the_state_folder(laptop):
    result = laptop(*UPGRADE, *laptop.policy(), "--json")

    assert (result.code, result.json["state"]) == (0, "done")
    laptop.assert_upgraded()
    assert result.err.count(SOAK_NOTICE) == 1
    assert '"event"' not in result.err
    assert '"event": "run-state"' in (laptop.state / "poolshift.log").read_text()
    assert laptop.world.received.announcements[-1].type == "poolshift.run.done"
    assert laptop("status", "aks-test", "--json").json["state"] == "done"


def test_the_four_key_file_creates_migrates_and_deletes_and_no_cleanup_is_promised(laptop, tmp_path):
    for action in ("create", "migrate", "delete", "system-upgrade"):
        result = laptop("submit", request_file(tmp_path, action), *laptop.policy(), "--json")
        assert (result.code, result.json["state"]) == (0, "done")
        assert "poolshift will" not in result.json["message"]
        if action == "create":
            assert f"--local --state '{laptop.state}' --policy {tmp_path}/fleet.yaml" in result.json["next"]
    laptop.assert_upgraded()


@pytest.mark.parametrize(
    ("action", "version", "code"), [("migrate", "1.33", "out-of-order"), ("upgrade", "1.29", "version-path")]
)
def test_the_fix_for_a_request_that_makes_no_sense_is_a_comment(laptop, tmp_path, action, version, code):
    (finding,) = laptop("plan", request_file(tmp_path, action, targetVersion=version), "--json").json["findings"]

    assert (finding["code"], shlex.split(finding["fix"], comments=True)) == (code, [])


def test_the_default_state_folder_is_the_users_and_suggestions_do_not_name_it(laptop, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))

    result = laptop.paste("plan", "aks-test", "--to", "1.33", "--local")

    assert next_command(result.out) == ["upgrade", "aks-test", "--to", "1.33.3", "--local"]
    assert (tmp_path / "home/poolshift/state.sqlite").exists()


def test_ctrl_c_stops_evicting_and_says_what_stands(laptop):
    result = laptop.interrupted(*UPGRADE, *laptop.policy())
    laptop.world.run_for(600)

    assert laptop.evictions == 3
    told = result.err.partition("Interrupted at: Fence")[2]
    for words in ("of 6 pods had moved", "The fence stays on userblue", SOAK_NOTICE, "usergreen", "poolshift rollback"):
        assert words in told
    for status in (laptop("status", "aks-test", "--watch"), laptop("status")):
        assert ("No command is driving" in status.out, next_command(status.out)) == (True, next_command(result.err))
    assert laptop.paste(*next_command(result.err)).code == 0
    laptop.assert_upgraded()


@pytest.mark.parametrize("away_seconds", [0, 3 * 3600])
def test_the_same_command_goes_on_with_the_run_and_its_policy(laptop, away_seconds):
    laptop.interrupted(*UPGRADE, *laptop.policy())
    laptop.world.clock.advance(away_seconds)

    result = laptop(*UPGRADE)

    assert result.code == 0
    assert "keeps the policy" in result.err
    assert "Soaked for 20s" in result.out
    assert laptop.runs() == [("upgrade", "done")]


def test_the_same_file_goes_on_and_another_is_refused(laptop, tmp_path):
    file = request_file(tmp_path, "upgrade")
    laptop.interrupted("submit", file, *laptop.policy())

    for other in (["submit", request_file(tmp_path, "delete")], ["upgrade", "aks-test", "--to", "1.34", "--yes"]):
        refused = laptop(*other)
        assert (refused.code, laptop.evictions) == (3, 3)
        assert next_command(refused.err)[:3] == ["resume", "rg-test/aks-test", "--local"]
    assert laptop("submit", file).code == 0
    assert laptop.runs() == [("upgrade", "done")]


def test_with_the_state_folder_lost_it_goes_on_from_the_pool_tags(laptop):
    laptop.interrupted(*UPGRADE, *laptop.policy())
    shutil.rmtree(laptop.state)

    assert laptop(*UPGRADE, *laptop.policy()).code == 0
    laptop.assert_upgraded()


def test_a_second_driver_is_refused_by_name_until_the_first_ones_claim_has_expired(laptop, tmp_path):
    assert laptop(*UPGRADE, *laptop.policy(requireApproval=["delete"])).code == 5
    holder, laptop.state = f"with the state folder {laptop.state}", tmp_path / "other"

    for words in (UPGRADE, ("submit", request_file(tmp_path, "delete")), ("rollback", "aks-test")):
        refused = laptop(*words, "--json")
        assert (refused.code, holder in refused.json["message"]) == (3, True)
    laptop.world.run_for(180)
    assert laptop(*UPGRADE, *laptop.policy()).code == 0


def test_a_second_driver_is_not_offered_the_deletion_that_the_first_is_at(laptop, tmp_path):
    second = []

    def ask_from_elsewhere():
        second.append(laptop.paste(*UPGRADE[:-1], "--local", "--state", tmp_path / "other"))

    laptop.world.when(lambda: laptop.evictions and laptop.world.pool("userblue").is_busy, ask_from_elsewhere)

    assert laptop(*UPGRADE, *laptop.policy()).code == 0
    assert (second[0].code, "Another driver" in second[0].err, "earlier run" in second[0].out) == (3, True, False)


def test_a_laptop_that_is_closed_after_the_last_look_takes_another_before_it_deletes(laptop, monkeypatch):
    looks, look = [], deletion.still_in_use

    def look_and_sleep(*arguments):
        looks.append(laptop.world.clock.seconds)
        if len(looks) == 1:
            laptop.world.clock.advance(3600)
        return look(*arguments)

    monkeypatch.setattr(deletion, "still_in_use", look_and_sleep)

    assert laptop(*UPGRADE, *laptop.policy()).code == 0
    assert looks[-1] - looks[0] >= 3600
    assert laptop.runs() == [("upgrade", "done")]


@pytest.mark.parametrize("reason", ["it's for `CVE-1`", "tried with --local first", "two\nlines"])
def test_the_suggested_upgrade_stays_local_whatever_the_reason_holds(laptop, reason):
    result = laptop("plan", "aks-test", "--to", "1.33", "--reason", reason)

    words = shlex.split(result.out.rpartition("Next: ")[2])
    assert (words[-5], words[-4].split()) == ("--reason", reason.split())
    assert words[-3:] == ["--local", "--state", str(laptop.state)]


def test_even_a_short_absence_does_not_count_as_soaked(laptop):
    world = laptop.world
    soaking = laptop(*UPGRADE, *laptop.policy(soak="40s"), sleep=lambda _: sleep_until_soaking(laptop))
    assert (soaking.code, "Interrupted at: Watch" in soaking.err) == (130, True)
    world.run_for(50)
    back, deleting = world.clock.seconds, []
    world.when(lambda: world.pool("userblue").is_busy, lambda: deleting.append(world.clock.seconds))

    assert laptop(*UPGRADE).code == 0
    assert deleting[0] - back >= 30


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_rollback_alone_drives_until_it_ends(laptop, is_lost):
    laptop.interrupted(*UPGRADE, *laptop.policy())
    if is_lost:
        shutil.rmtree(laptop.state)

    result = laptop("rollback", "aks-test", "--json")

    assert (result.code, result.json["state"]) == (0, "rolled-back")
    assert set(laptop.world.pools()) == {"sys", "userblue"}


@pytest.mark.parametrize("control", [["stop"], ["approve", "--gate", "delete"]], ids=" ".join)
def test_a_control_for_another_run_does_not_set_this_one_going(laptop, control):
    laptop.interrupted(*UPGRADE, *laptop.policy())

    assert laptop(*control, "aks-test", "--run-id", "20260101-000000-abcdef").code == 3
    assert laptop.evictions == 3


def test_a_rollback_that_is_refused_does_not_set_the_run_going(laptop, tmp_path):
    laptop.interrupted(*UPGRADE, *laptop.policy())

    result = laptop("submit", request_file(tmp_path, "rollback", nodePools=["other"]))

    assert (result.code, laptop.evictions) == (3, 3)
    assert "its pools are not those in nodePools" in result.out + result.err


def test_a_file_is_the_same_request_by_the_rules_of_upgrade_and_brings_its_waivers(laptop, tmp_path):
    laptop.interrupted(*UPGRADE, *laptop.policy())
    waivers = [{"code": "bare-pod", "object": "Pod/default/debug"}]

    assert laptop("submit", request_file(tmp_path, "upgrade", keepName=True)).code == 3
    assert laptop("submit", request_file(tmp_path, "upgrade", targetVersion="1.33", waivers=waivers)).code == 0

    upgrades = [item for item in laptop("history", "--json").json if item["action"] == "upgrade"]
    assert [(item["state"], item["waivers"]) for item in upgrades] == [("done", waivers)]


def test_the_folders_policy_is_changed_on_the_strength_of_one_read(laptop, monkeypatch):
    ports, reads = laptop.world.ports, []
    read = ports.config.read
    monkeypatch.setattr(ports.config, "read", lambda name, **limit: reads.append(limit) or read(name, **limit))

    put_in_force(LocalMode(None, None, laptop.world.clock.now), ports, laptop.world.cluster_id, is_new_run=True)

    assert reads.count({}) == 1  # The others, which have a limit, are the engine's own.


def test_the_driver_carries_out_a_pause_from_a_second_terminal_and_only_resume_lifts_it(laptop):
    second = []
    laptop.mid_move(lambda: second.append(laptop("pause", "aks-test", sleep=press_ctrl_c)))

    assert laptop(*UPGRADE, *laptop.policy()).code == 5
    assert "The other command goes on driving" in second[0].err
    assert (laptop(*UPGRADE).code, laptop("pause", "aks-test").code, laptop.evictions) == (5, 0, 3)
    assert laptop("resume", "aks-test").code == 0
    laptop.assert_upgraded()


def test_a_run_that_a_lapsed_sign_in_has_blocked_goes_on_with_the_same_command(laptop, monkeypatch):
    def signed_out(*_):
        raise ForbiddenError("SignInFailed", "Run `az login`.")

    with monkeypatch.context() as patch:
        patch.setattr(type(laptop.world.ports.azure.aks(laptop.world.cluster_id)), "delete_pool", signed_out)
        blocked = laptop(*UPGRADE, *laptop.policy())
    assert (blocked.code, "az login" in blocked.out) == (3, True)

    assert laptop(*UPGRADE).code == 0
    laptop.assert_upgraded()


def test_without_a_terminal_a_gate_ends_the_command_with_the_approval_to_paste(laptop):
    result = laptop(*UPGRADE, *laptop.policy(requireApproval=["delete"]))

    assert (result.code, next_command(result.out)[0]) == (5, "approve")
    assert laptop.paste(*next_command(result.out)).code == 0
    laptop.assert_upgraded()


def test_status_shows_no_wave_channel_or_sweep(laptop):
    laptop(*UPGRADE, *laptop.policy(requireApproval=["delete"]))
    shown = [laptop("status"), laptop("status", "aks-test")]
    laptop("approve", "aks-test")
    shown += [laptop("status"), laptop("status", "aks-test")]

    for result in shown:
        assert "aks-test" in result.out
        assert not re.search(r"(?i)\b(waves?|channel|sweep|in the policy)\b", result.out)


def test_each_gate_asks_at_the_terminal_and_a_no_leaves_the_run_there(laptop):
    person, policy = Person(True, False, True), laptop.policy(requireApproval=["control-plane", "delete"])

    assert laptop(*UPGRADE, *policy, **person.present).code == 5
    assert "userblue" in laptop.world.pools()
    assert laptop(*UPGRADE, *policy, **person.present).code == 0
    assert person.questions == [f"Approve the gate {gate}?" for gate in ("control-plane", "delete", "delete")]


def test_an_approval_from_a_second_terminal_ends_the_question(laptop):
    person = Person(lambda: laptop("approve", "aks-test", sleep=press_ctrl_c))

    result = laptop(*UPGRADE, *laptop.policy(requireApproval=["delete"]), **person.present)

    assert (result.code, "no longer waits at this gate" in result.err) == (0, True)


def test_no_other_cluster_is_touched_whether_the_policy_lists_it_or_its_run_is_unfinished(laptop):
    world = laptop.world
    listed, other = world.add_cluster("aks-listed", version="1.32.6"), world.add_cluster("aks-other")
    clusters = [{"clusterName": name, "resourceGroup": "rg-test"} for name in ("aks-listed", "aks-other", "aks-test")]
    clusters[1]["soak"], clusters[2]["soak"] = "7s", "9s"
    policy = laptop.policy([{"name": "all", "maxConcurrent": 1, "clusters": clusters}], requireApproval=[])
    laptop.interrupted(*UPGRADE, *policy)

    result = laptop("upgrade", "aks-other", "--to", "1.33", "--yes", *policy)

    assert (result.code, str(world.version(other)), "Soaked for 7s" in result.out) == (0, "1.33.3", True)
    assert (str(world.version(listed)), set(world.pools(listed))) == ("1.32.6", {"sys", "userblue"})
    assert laptop.evictions == 3
    assert "Soaked for 9s" in laptop(*UPGRADE).out


def test_a_new_run_has_only_the_policy_that_it_is_given(laptop, tmp_path):
    laptop("submit", request_file(tmp_path, "create"), *laptop.policy(soak="7s"))
    plan = ("plan", request_file(tmp_path, "upgrade"), "--json")
    estimates = [laptop(*plan, *policy).json["estimate"] for policy in ((), laptop.policy(soak="5h"), ())]

    result = laptop("submit", request_file(tmp_path, "create"))

    assert estimates[0] == estimates[2] != estimates[1]
    assert (result.code, "default settings" in result.err) == (0, True)


def test_every_kind_of_setting_reaches_the_run(laptop):
    probe = "https://shop.example/health?key=secret"
    closed = laptop.policy(
        probes=[{"url": probe}],
        windows=[{"cron": "0 2 * * 6", "duration": "4h", "timeZone": "Europe/Berlin"}],
        waivers=[{"code": "bare-pod", "object": "Pod/ci/*", "reason": "They are disposable."}],
    )

    result = laptop(*UPGRADE, *closed)

    assert (result.code, "Outside its window" in result.out, laptop.evictions) == (5, True, 0)
    assert "secret" not in result.out + result.err + (laptop.state / "poolshift.log").read_text()


def test_a_worker_that_keeps_failing_is_retried_and_then_given_up(laptop, monkeypatch):
    def failing(_ctx):
        raise RuntimeError("a bug")

    laptop.interrupted(*UPGRADE, *laptop.policy())
    laptop.world.run_for(5)
    monkeypatch.setattr(worker, "advance", failing)

    result = laptop(*UPGRADE)

    assert (result.code, "worker-failed" in result.out) == (3, True)
    assert result.err.count("The worker failed (RuntimeError)") >= 5
    assert "a bug" in (laptop.state / "poolshift.log").read_text()


def test_mistakes_in_the_options_are_refused_before_anything_is_uploaded(laptop, tmp_path):
    (tmp_path / "file").touch()
    for code, words, result in [
        (2, "needs --local", laptop.paste("status", "--state", tmp_path)),
        (2, "It is empty", laptop.paste("status", "--local", "--state", "")),
        (2, "no wave", laptop("approve", "--wave", "dev")),
        (2, "Cannot read", laptop(*UPGRADE, "--policy", tmp_path / "missing.yaml")),
        (2, "not a duration", laptop(*UPGRADE, *laptop.policy(soak="soon"))),
        (3, "refuses unlisted", laptop(*UPGRADE, *laptop.policy(unlisted="refuse"))),
        (1, "cannot be used", laptop.paste(*UPGRADE, "--local", "--state", tmp_path / "file")),
    ]:
        assert (result.code, words in result.err) == (code, True), result.err
    assert (laptop.runs(), laptop.world.writes) == ([], [])
