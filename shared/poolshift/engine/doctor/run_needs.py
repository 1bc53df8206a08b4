"""These functions narrow the app's needs to those of one run. What no line here narrows, every run needs."""

from collections.abc import Sequence

from poolshift.engine.doctor import needs
from poolshift.model.api.steps import (
    Batched,
    CreateTwins,
    MovePods,
    MoveStep,
    PoolDeletion,
    PoolUpdate,
    ReopenLive,
    Soak,
    Step,
    UpgradeControlPlane,
    UpgradeInPlace,
)
from poolshift.model.azure.access import MACHINE_ACTIONS, Right
from poolshift.model.azure.cluster import Cluster
from poolshift.model.azure.linked import Link, links_of
from poolshift.planning.workloads import releases

# A move or a soak that goes badly is rolled back, which evicts pods and deletes the twins.
_MAY_ROLL_BACK = (MoveStep, Soak)


def actions_for(steps: Sequence[Step]) -> list[str]:
    """Returns the actions in Azure that the steps need, the optional ones included."""
    in_place = [step for step in steps if isinstance(step, UpgradeInPlace)]
    buys_nodes = _has(steps, CreateTwins, MovePods, UpgradeInPlace)
    only_if = {
        "managedClusters/write": _has(steps, UpgradeControlPlane),
        "managedClusters/upgradeProfiles/read": any(step.version for step in steps),
        "agentPools/write": bool(_pools_written(steps)),
        "agentPools/delete": _has(steps, PoolDeletion, *_MAY_ROLL_BACK),
        "agentPools/upgradeProfiles/read": bool(in_place),
        "upgradeNodeImageVersion/action": any(step.version is None for step in in_place),
        "kubernetesVersions/read": _has(steps, CreateTwins) or any(step.version for step in steps),
        "usages/read": buys_nodes,
        "skus/read": buys_nodes,
        "maintenanceConfigurations/read": buys_nodes,
        **dict.fromkeys(MACHINE_ACTIONS, any(isinstance(step, Batched) and step.extra_nodes for step in steps)),
    }
    spared = tuple(ending for ending, is_needed in only_if.items() if not is_needed)
    return [action for action in (*needs.ACTIONS, *needs.OPTIONAL_ACTIONS) if not action.endswith(spared)]


def rights_for(steps: Sequence[Step]) -> list[Right]:
    """Returns the rights in Kubernetes that the steps need, the optional ones included."""

    def is_needed(right: Right) -> bool:
        if right in releases.OWN_RIGHTS:
            return False  # The plan names them, if the policy asks for releases.
        if right.resource == "/metrics":
            return _has(steps, UpgradeControlPlane)
        if right.verb == "list" or (right.resource == "nodes" and right.verb != "watch"):
            return True
        return _has(steps, PoolDeletion, *_MAY_ROLL_BACK)  # A last look that finds a pod moves it.

    return list(filter(is_needed, needs.RIGHTS))


def links_for(steps: Sequence[Step], cluster: Cluster) -> list[Link]:
    """Returns the linked resources that the steps' writes name. A pool's write names only the pool's own."""
    if _has(steps, UpgradeControlPlane):
        return links_of(cluster)
    written = _pools_written(steps)
    pools = [pool for pool in cluster.properties.get("agentPoolProfiles") or () if pool.get("name") in written]
    properties = {"nodeResourceGroup": cluster.properties.get("nodeResourceGroup"), "agentPoolProfiles": pools}
    return links_of(Cluster({"properties": properties}))


def _pools_written(steps: Sequence[Step]) -> set[str]:
    kinds = (CreateTwins, PoolUpdate, ReopenLive, *_MAY_ROLL_BACK)
    writers = [step for step in steps if isinstance(step, kinds) or (isinstance(step, UpgradeInPlace) and step.version)]
    return {name for step in writers for name in (*step.pools, *step.twins)}


def _has(steps: Sequence[Step], *kinds: type[Step]) -> bool:
    return any(isinstance(step, kinds) for step in steps)
