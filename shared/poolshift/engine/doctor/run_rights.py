"""These checks ask whether a person has the rights for one run, before it is driven with their own identity."""

from collections.abc import Callable, Sequence
from functools import partial

from poolshift.engine.doctor import needs, run_needs
from poolshift.engine.doctor.access import lacking, listed_rights
from poolshift.engine.doctor.check import DoctorCheck
from poolshift.engine.doctor.clusters import check_permissions
from poolshift.engine.doctor.linked import check_link
from poolshift.engine.errors import ForbiddenError, PortError
from poolshift.engine.planner import plans
from poolshift.engine.planner.plans import StoredContext
from poolshift.engine.ports import Aks, Ports
from poolshift.engine.store import records
from poolshift.model.api.answer import State
from poolshift.model.api.checkup import LINKED_RESOURCES, Diagnostic, DiagnosticResult
from poolshift.model.api.request import Action, Request
from poolshift.model.api.steps import Step
from poolshift.model.azure.access import MACHINE_ACTIONS
from poolshift.model.azure.cluster import Cluster
from poolshift.model.azure.cluster_id import ClusterId
from poolshift.model.azure.linked import Link
from poolshift.model.stored.record import Run
from poolshift.planning.findings.wording import listed

_AKS_ROLE = '"Azure Kubernetes Service Contributor Role" on the cluster'
_READER = '"Reader" on the subscription'
_LINK_ROLES = {
    "Microsoft.Network": "Network Contributor",
    "Microsoft.ManagedIdentity": "Managed Identity Operator",
    "Microsoft.OperationalInsights": "Log Analytics Contributor",
}
# A run whose steps use the actions on machines cannot do without them.
_ONLY_FOR_WARNINGS = needs.OPTIONAL_ACTIONS.keys() - set(MACHINE_ACTIONS)
_UNREAD = "The run finds out for itself, and stops where a right is missing."


def check_run_rights(
    ports: Ports, cluster_id: ClusterId, request: Request, stored: Callable[[], StoredContext]
) -> list[Diagnostic]:
    """Returns what is missing or could not be read, for the rest of the cluster's run, or else for the request.

    Pausing, stopping and rolling back are never held up by a check, and a dry run changes nothing.
    """
    if request.dry_run or (request.action.is_control and request.action is not Action.RESUME):
        return []
    aks, azure = ports.azure.aks(cluster_id), DoctorCheck("arm-permissions", cluster_id.ref)
    record = records.read(ports, cluster_id)
    try:
        cluster = aks.cluster()
        steps = _steps_ahead(aks, record.active_run if record else None, cluster, request, stored)
    except ForbiddenError as error:
        return [_refused_read(error, azure)]
    except PortError as error:
        return [azure.unknown(str(error), _UNREAD)]
    if not steps:
        return []
    actions, inspector = run_needs.actions_for(steps), ports.inspector
    allowed = partial(check_permissions, inspector, cluster_id, actions, _roles_for, optional=_ONLY_FOR_WARNINGS)
    checks = [azure.attempt(allowed, _UNREAD)]
    if checks[0].outcome is not DiagnosticResult.FAILED:
        checks.append(azure.attempt(partial(_subscription_reads, aks, cluster, actions), _UNREAD))
    for link in run_needs.links_for(steps, cluster):
        checks.append(check_link(inspector, link, _role_on(link), DoctorCheck(LINKED_RESOURCES, cluster_id.ref)))
    if not cluster.is_stopped:
        checks.append(DoctorCheck("kubernetes", cluster_id.ref).attempt(partial(_access, aks, cluster, steps), _UNREAD))
    return [
        check.model_copy(update={"fix": _UNREAD}) if check.outcome is DiagnosticResult.UNKNOWN else check
        for check in checks
        if check.outcome is not DiagnosticResult.PASSED
    ]


def _steps_ahead(
    aks: Aks, run: Run | None, cluster: Cluster, request: Request, stored: Callable[[], StoredContext]
) -> list[Step]:
    if run and run.has_begun:
        return run.steps[run.step :] if run.ending is State.DONE else []
    asked = run.request if run else request
    return [] if asked.action.is_control else plans.steps_of(aks, asked, cluster, stored())


def _refused_read(error: ForbiddenError, check: DoctorCheck) -> Diagnostic:
    if error.code != "AuthorizationFailed":
        raise error  # The sign-in has failed, which no role mends.
    return check.failed(str(error), f"Ask for the role {_READER}.")


def _roles_for(missing: Sequence[str]) -> str:
    roles = dict.fromkeys(_AKS_ROLE if "/managedClusters/" in action else _READER for action in missing)
    return f"Ask for the role {listed(roles)}."


def _subscription_reads(aks: Aks, cluster: Cluster, actions: Sequence[str], check: DoctorCheck) -> Diagnostic:
    """Tries a read that needs a role on the subscription. A cluster's permissions do not say where one is assigned."""
    try:
        if any(action.endswith("/usages/read") for action in actions):
            aks.quotas(cluster.location)
    except ForbiddenError as error:
        return check.failed(str(error), f"Ask for the role {_READER}.")
    return check.passed("The subscription can be read.")


def _role_on(link: Link) -> str:
    actions = (*link.kind.required, *link.kind.advised)
    return f'Ask for the role "{_LINK_ROLES.get(actions[0].partition("/")[0], "Contributor")}" on {link.id}.'


def _access(aks: Aks, cluster: Cluster, steps: Sequence[Step], check: DoctorCheck) -> Diagnostic:
    if (cluster.properties.get("aadProfile") or {}).get("enableAzureRBAC"):
        fix = 'Ask for the role "Azure Kubernetes Service RBAC Cluster Admin" on the cluster.'
    else:
        fix = "Ask to be bound to the ClusterRole cluster-admin, or to the narrower one in infra/cluster-role.yaml."
    try:
        with aks.kubernetes() as kubernetes:
            missing = kubernetes.lacks(run_needs.rights_for(steps))
    except ForbiddenError as error:
        if error.code != "AuthorizationFailed":
            raise
        return check.failed(str(error), f"Ask for the role {_AKS_ROLE}.")
    if required := [right for right in missing if right not in needs.FEATURES]:
        return check.failed(f"You may not {listed_rights(required)}.", fix)
    return check.warning(lacking(missing), fix) if missing else check.passed("Every right is allowed.")
