"""What Terraform plans is what the app expects. The app's side is read from the app, never listed here."""

import json
import logging
import os
import re
import shlex
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from poolshift.engine.doctor import needs
from poolshift.engine.triggers import poison
from poolshift.model.azure.events import EventType
from poolshift.parsing.limits import MAX_POLICY_BYTES
from poolshift.sandbox import storage
from poolshift.sandbox.host.options import read_options
from poolshift.settings import Settings
from tests.infra.tools import INFRA, ROOT
from tests.memory.manifests import deployment
from tests.memory.world import World

pytestmark = pytest.mark.sandbox

# The mocked provider gives these to a topic that the module makes, and to one that it finds.
TOPIC_IDENTITIES = {f"00000000-0000-0000-0000-0000000000{end}" for end in ("a3", "a4")}

# In a process of its own, as an app can be indexed only once.
_PRINT_TRIGGERS = """
import json, pathlib
from poolshift.sandbox.host.index import load_functions
print(json.dumps({each.name: each.trigger for each in load_functions(pathlib.Path.cwd())}))
"""


def triggers_under(settings):
    command = [sys.executable, "-c", _PRINT_TRIGGERS]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | settings))


@pytest.fixture(scope="module")
def triggers():
    return triggers_under({})


@pytest.fixture(scope="module")
def queued(workspace):
    return workspace.plans("modules/poolshift")["queued_events"]


@pytest.fixture(scope="module")
def plan(workspace):
    return workspace.plans("modules/poolshift")["everything"]


@pytest.fixture(scope="module")
def settings(plan):
    return plan.one("function_app_flex_consumption")["app_settings"]


def of_type(triggers, kind):
    return {name: trigger for name, trigger in triggers.items() if trigger["type"] == kind}


def endpoints(plan, kind):
    subscriptions = plan.all("eventgrid_system_topic_event_subscription")
    return [(each, endpoint) for each in subscriptions for endpoint in each[kind]]


def test_every_invocation_that_the_host_may_start_finds_a_thread(settings, triggers):
    """Else `pause` could wait behind workers that are moving pods."""
    options = read_options(ROOT)
    queue, blob = (each.batch_size + each.new_batch_threshold for each in (options.queues, options.blobs))
    at_once = sum({"queueTrigger": queue, "blobTrigger": blob}.get(each["type"], 1) for each in triggers.values())
    assert queue < at_once <= int(settings["PYTHON_THREADPOOL_THREAD_COUNT"])


@pytest.mark.parametrize(("run", "moves"), [("defaults", 3), ("queued_events", 6)])
def test_an_instance_moves_no_more_large_clusters_than_fit_in_half_its_memory(workspace, run, moves):
    """The figures are those that docs/performance.md gives for 30,000 pods, in millions of bytes. Azure's are MiB."""
    app = workspace.plans("modules/poolshift")[run].one("function_app_flex_consumption")
    queues = json.loads((ROOT / "host.json").read_text())["extensions"]["queues"]
    at_once = sum(
        int(app["app_settings"].get(f"AzureFunctionsJobHost__extensions__queues__{key}", queues[key]))
        for key in ("batchSize", "newBatchThreshold")
    )
    assert at_once == moves
    assert (111 + at_once * (420 - 111)) * 10**6 <= app["instance_memory_in_mb"] * 2**20 / 2


def test_an_always_ready_function_is_one_that_scales_by_itself(plan, triggers):
    groups = [each["name"] for each in plan.one("function_app_flex_consumption")["always_ready"]]
    (function,) = (name.removeprefix("function:") for name in groups if ":" in name)
    assert function in of_type(triggers, "queueTrigger")


def test_the_app_knows_and_accepts_every_setting(settings):
    ours = {name.removeprefix("POOLSHIFT_").lower() for name in settings if name.startswith("POOLSHIFT_")}
    assert ours >= {"subscription_id", "storage_account", "storage_id", "client_id", "event_topic_endpoint"}
    read = Settings.read(settings)
    assert all(f"POOLSHIFT_{name.upper()}" in read.secrets or getattr(read, name) for name in ours)


def test_the_command_line_is_pointed_at_the_same_deployment(plan, settings):
    exported = dict(word.split("=") for word in shlex.split(plan.outputs["environment"]) if word != "export")
    assert "POOLSHIFT_STORAGE_ACCOUNT" in exported
    assert exported.items() <= settings.items()


def test_every_trigger_signs_in_to_the_apps_own_account_with_its_identity(triggers, settings):
    (connection,) = {trigger["connection"] for trigger in triggers.values() if "connection" in trigger}
    assert {
        name.removeprefix(connection): value for name, value in settings.items() if name.startswith(connection)
    } == {
        "__accountName": settings["POOLSHIFT_STORAGE_ACCOUNT"],
        "__credential": "managedidentity",
        "__clientId": settings["POOLSHIFT_CLIENT_ID"],
    }


def test_the_containers_are_the_apps_and_one_for_its_code(plan):
    made = {container["name"] for container in plan.all("storage_container")}
    used = set(re.findall(r'\.container\("(.+?)"\)', (ROOT / "shared/poolshift/bootstrap.py").read_text()))
    assert made - {"releases"} == used == set(storage.CONTAINERS)


def test_the_queues_are_those_of_the_triggers_and_their_poison_queues(plan, triggers):
    read = {trigger["queueName"] for trigger in of_type(triggers, "queueTrigger").values()}
    poisoned = {f"{name}-poison" for name in read if not name.endswith("-poison")}
    assert {queue["name"] for queue in plan.all("storage_queue")} == read | poisoned
    assert read | poisoned == set(storage.QUEUES) == set(needs.QUEUES)


def test_each_blob_trigger_gets_the_uploads_of_its_own_container(workspace, triggers):
    # The URL holds the app's key, so it is known only after an apply.
    plan, subscribed = workspace.plans("modules/poolshift")["nothing_has_changed"], {}
    for subscription, endpoint in endpoints(plan, "webhook_endpoint"):
        query = parse_qs(urlsplit(endpoint["url"]).query)
        assert query["code"] == ["a+key=="]
        subscribed[query["functionName"][0]] = subscription["subject_filter"][0]["subject_begins_with"]
    assert subscribed == {
        f"Host.Functions.{name}": f"/blobServices/default/containers/{trigger['path'].split('/')[0]}/blobs/"
        for name, trigger in of_type(triggers, "blobTrigger").items()
    }


def test_the_host_is_told_of_every_upload_that_can_be_valid_and_of_no_larger_one(plan):
    guards = [
        each["advanced_filter"][0]["number_less_than_or_equals"] for each, _ in endpoints(plan, "webhook_endpoint")
    ]
    assert guards == [[{"key": "data.contentLength", "value": MAX_POLICY_BYTES}]] * 3


def test_by_default_aks_events_go_straight_to_the_function(plan, triggers):
    direct = endpoints(plan, "azure_function_endpoint")
    assert {each["function_id"].rpartition("/")[2] for _, each in direct} == set(of_type(triggers, "eventGridTrigger"))
    assert [set(subscription["included_event_types"]) for subscription, _ in direct] == [set(EventType)] * 2


def test_queued_aks_events_are_read_from_the_account_that_they_are_sent_to(queued):
    settings = queued.one("function_app_flex_consumption")["app_settings"]
    trigger = triggers_under(settings)["on_queued_aks_event"]
    ((_, endpoint),) = endpoints(queued, "storage_queue_endpoint")
    account_id, name = endpoint["storage_account_id"], trigger["queueName"]
    (account,) = (each["name"] for each in queued.all("storage_account") if each["id"] == account_id)

    assert endpoint["queue_name"] == name
    made = {each["name"] for each in queued.all("storage_queue") if each["storage_account_id"] == account_id}
    assert made == {name, poison.EVENTS_QUEUE}
    assert settings[f"{trigger['connection']}__accountName"] == account == Settings.read(settings).events_account
    assert settings[f"{trigger['connection']}__clientId"] == settings["POOLSHIFT_CLIENT_ID"]
    assert f"export POOLSHIFT_EVENTS_ACCOUNT={account}\n" in queued.outputs["environment"]


@pytest.mark.parametrize("run", ["defaults", "everything", "queued_events"])
def test_a_topic_has_a_role_only_on_the_whole_of_an_account_that_holds_nothing_but_events(workspace, run):
    """Event Grid refuses a subscription whose identity has its role on just a queue or a container."""
    plan = workspace.plans("modules/poolshift")[run]
    granted = {each["scope"] for each in plan.all("role_assignment") if each["principal_id"] in TOPIC_IDENTITIES}
    written = {each["storage_account_id"] for _, each in endpoints(plan, "storage_queue_endpoint")}

    assert granted == written
    assert not granted & {each["storage_account_id"] for each in plan.all("storage_container")}
    assert endpoints(plan, "storage_blob_dead_letter_destination") == []


def test_the_status_page_is_where_the_output_says(plan, triggers):
    prefix = json.loads((ROOT / "host.json").read_text())["extensions"]["http"]["routePrefix"]
    route = "/".join(filter(None, ("", prefix, triggers["status"]["route"].partition("{")[0])))
    assert urlsplit(plan.outputs["status_page"]["url"]).path == f"/{route}"


def test_each_alert_matches_something_that_the_app_logs(plan, triggers, caplog):
    caplog.set_level(logging.INFO, "poolshift")
    world = World(manifests=[deployment("web", 4)])
    world.request("create")
    world.request("migrate")
    world.request("rollback", None)
    world.arm.fail_operation("usergreen", "AllocationFailed", "No capacity.")
    world.request("create")
    poison.report(world.ports, "aks-events-poison", "text")
    lines = [json.loads(record.getMessage()) for record in caplog.records if record.name == "poolshift"]

    alerts = plan.all("monitor_scheduled_query_rules_alert_v2")
    queries = {alert["name"].removeprefix("pool-shift-"): alert["criteria"][0]["query"] for alert in alerts}
    assert re.findall(r'name == "(.+?)"', queries.pop("silent"))[0] in of_type(triggers, "timerTrigger")
    assert set(queries) == {"blocked", "rolled-back", "poisoned"}
    for query in queries.values():
        wanted, read = dict(re.findall(r'line\.(\w+)\) == "(.+?)"', query)), set(re.findall(r"line\.(\w+)", query))
        assert wanted
        assert any(wanted.items() <= line.items() and read <= line.keys() for line in lines), query


def test_the_admission_policy_is_for_the_app_and_comes_before_every_grant(plan):
    shipped = (INFRA / "admission-policy.yaml").read_text()
    confinement = list(yaml.safe_load_all(shipped.replace("POOLSHIFT_PRINCIPAL_ID", plan.outputs["principal_id"])))
    rest = list(yaml.safe_load_all(plan.outputs["kubernetes_rbac_before_1_30"]))

    assert list(yaml.safe_load_all(plan.outputs["kubernetes_rbac"])) == confinement + rest
    policy, enforcement, _, grant = confinement
    assert (enforcement["spec"]["policyName"], policy["spec"]["failurePolicy"]) == (policy["metadata"]["name"], "Fail")
    assert [subject["name"] for subject in grant["subjects"]] == [plan.outputs["principal_id"]]
    assert f"== '{plan.outputs['principal_id']}'" in policy["spec"]["matchConditions"][0]["expression"]


def test_without_the_admission_policy_nobody_may_create_pods_or_read_secrets(plan):
    rules = [
        rule
        for each in yaml.safe_load_all(plan.outputs["kubernetes_rbac_before_1_30"])
        for rule in each.get("rules", ())
    ]

    assert [rule["resources"] for rule in rules if "create" in rule["verbs"]] == [["pods/eviction"]]
    assert not {"secrets", "*"} & {word for rule in rules for words in rule.values() for word in words}


def test_the_shipped_cluster_role_is_bound_to_the_app_and_its_reads_to_the_planners(plan):
    role, planner_role, *bindings = yaml.safe_load_all(plan.outputs["kubernetes_rbac_before_1_30"])
    assert role == yaml.safe_load((INFRA / "cluster-role.yaml").read_text())
    assert {verb for rule in planner_role["rules"] for verb in rule["verbs"]} == {"get", "list", "watch"}
    assert _readable(planner_role) == _readable(role)
    app, planner = plan.outputs["principal_id"], "00000000-0000-0000-0000-000000000004"
    assert {each["roleRef"]["name"]: [(s["kind"], s["name"]) for s in each["subjects"]] for each in bindings} == {
        "poolshift": [("User", app)],
        "poolshift-planner": [("User", planner), ("Group", planner)],
    }


def _readable(role):
    rules = [rule for rule in role["rules"] if {"get", "list"} & set(rule["verbs"])]
    return [rule.get("resources") or rule["nonResourceURLs"] for rule in rules]
