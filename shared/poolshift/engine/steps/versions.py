"""The upgrades that AKS carries out itself: the control plane, and pools in place."""

from functools import partial

from poolshift.engine.changes import Change, make, update
from poolshift.engine.outcomes import Done, Outcome, all_of
from poolshift.engine.shift import Shift
from poolshift.engine.steps.registry import performs
from poolshift.model.plan import Step, StepName
from poolshift.model.pool import Pool
from poolshift.model.version import Version
from poolshift.planning import pool_updates
from poolshift.planning.control_plane import with_control_plane


@performs(StepName.CONTROL_PLANE)
def upgrade_control_plane(shift: Shift, step: Step) -> Outcome:
    cluster, version = shift.cluster(), step.version
    assert version is not None, "the agenda gives each hop its version"
    is_there = cluster.version > version or (cluster.version == version and cluster.is_ready)
    send = None if is_there else partial(shift.aks.put_cluster, with_control_plane(cluster, version))
    change = Change(cluster.ref, f"upgrade the control plane to {version}", cluster, send)
    return all_of([make(shift, change)], f"The control plane is at {cluster.version}.")


@performs(StepName.UPGRADE_IN_PLACE)
def upgrade_in_place(shift: Shift, step: Step) -> Outcome:
    (name,) = step.pools
    pool = shift.pools().get(name)
    if pool is None:
        return Done()
    outcome = _to_version(shift, pool, step.version) if step.version else _to_newest_image(shift, pool)
    return all_of([outcome], f"AKS upgraded {name} in place to {step.version or 'the newest node image'}.")


def _to_version(shift: Shift, pool: Pool, version: Version) -> Outcome:
    properties = None if pool.version > version else pool_updates.upgrade_in_place(pool, version)
    return update(shift, pool, properties, f"upgrade {pool.name} to {version}")


def _to_newest_image(shift: Shift, pool: Pool) -> Outcome:
    is_there = pool.is_ready and pool.node_image == shift.aks.latest_node_image(pool.name)
    send = None if is_there else partial(shift.aks.upgrade_node_image, pool.name)
    return make(shift, Change(pool.ref, f"give {pool.name} the newest node image", pool, send))
