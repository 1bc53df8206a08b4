"""Rights and management locks decide what a caller may do, as Azure and Kubernetes state them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from poolshift.model.document import Json

READ_LOCKS = "Microsoft.Authorization/locks/read"
READ_MAINTENANCE = "Microsoft.ContainerService/managedClusters/maintenanceConfigurations/read"
READ_MACHINES = "Microsoft.ContainerService/managedClusters/agentPools/machines/read"
DELETE_MACHINES = "Microsoft.ContainerService/managedClusters/agentPools/deleteMachines/action"
MACHINE_ACTIONS = (READ_MACHINES, DELETE_MACHINES)
"""The actions that a run needs only with `extraNodes`."""


@dataclass(frozen=True)
class Permission:
    """A permission is what one role allows in Azure. Its `not_actions` take nothing away from another role."""

    actions: tuple[str, ...]
    not_actions: tuple[str, ...] = ()

    def allows(self, action: str) -> bool:
        return _covers(self.actions, action) and not _covers(self.not_actions, action)


def _covers(patterns: Iterable[str], action: str) -> bool:
    """Returns whether any pattern matches the action. A `*` stands for anything, slashes included."""
    return any(re.fullmatch(".*".join(map(re.escape, each.split("*"))), action, re.IGNORECASE) for each in patterns)


@dataclass(frozen=True)
class Right:
    """A right allows one verb on one Kubernetes resource, in every namespace."""

    verb: str
    resource: str
    """A resource such as `pods` or `pods/eviction`, or a path such as `/metrics`."""
    group: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}" + (f".{self.group}" if self.group else "")


@dataclass(frozen=True)
class Lock:
    id: str
    level: str
    """Either `CanNotDelete` or `ReadOnly`."""

    @property
    def name(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def scope(self) -> str:
        """Returns what precedes `/providers/Microsoft.Authorization/locks/NAME`."""
        return self.id.rsplit("/", 4)[0]

    @property
    def is_read_only(self) -> bool:
        return self.level.lower() == "readonly"

    def covers(self, resource_id: str) -> bool:
        return f"{resource_id}/".lower().startswith(f"{self.scope}/".lower())


def lock_from(item: Json) -> Lock:
    return Lock(item["id"], str(item["properties"]["level"]))
