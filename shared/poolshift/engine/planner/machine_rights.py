"""This module refuses a plan with batches if Azure says that the caller may not delete machines."""

from poolshift.engine.errors import RefusedError
from poolshift.engine.ports import Inspector
from poolshift.model.api.finding import blocker
from poolshift.model.api.plan import Plan
from poolshift.model.api.steps import Batched
from poolshift.model.azure.access import MACHINE_ACTIONS
from poolshift.model.azure.cluster_id import ClusterId
from poolshift.planning.findings.shell import comment


def with_machine_rights(plan: Plan, inspector: Inspector, cluster: ClusterId) -> Plan:
    if not any(isinstance(each, Batched) and each.extra_nodes for each in plan.steps):
        return plan
    try:
        permissions = inspector.permissions(cluster.arm_id)
    except RefusedError:
        return plan  # The checks have listed the machines, which the roles of release 0.1.0 do not allow either.
    missing = [each for each in MACHINE_ACTIONS if not any(p.allows(each) for p in permissions)]
    if not missing:
        return plan
    message = f"extraNodes needs {' and '.join(missing)}, which no role of poolshift's allows."
    fix = comment("Apply this release's Terraform module, whose role has them, or do without extraNodes.")
    others = [each for each in plan.findings if (each.code, each.object) != ("extra-nodes", cluster.ref)]
    findings = [blocker("extra-nodes", cluster.ref, message, fix), *others]
    return plan.model_copy(update={"findings": findings, "blocked": True})
