"""Pods, grouped by the controller that answers for them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from poolshift.model.kube import kinds
from poolshift.model.kube.controller import Controller
from poolshift.model.kube.meta import Owner
from poolshift.model.kube.pod import Pod
from poolshift.model.kube.snapshot import Snapshot

_BUILT_IN = {(kind.api_version, kind.name) for kind in kinds.CONTROLLERS}


@dataclass(eq=False, slots=True)
class Workload:
    kind: str
    """`Pod` for a pod that no controller will replace."""
    namespace: str
    name: str
    controller: Controller | None = None
    """None for a bare pod, for a custom resource, and for a controller that is gone."""
    is_custom: bool = False
    replicas: int | None = None
    """How many pods it asks for. None where it does not say: Jobs, DaemonSets, operators that make their own pods."""
    min_ready_seconds: int = 0
    pods: list[Pod] = field(default_factory=list)
    """All that have not finished, on any node or none."""
    ref: str = field(init=False)

    def __post_init__(self) -> None:
        self.ref = f"{self.kind}/{self.namespace}/{self.name}"

    @property
    def is_bare(self) -> bool:
        return self.kind == "Pod"

    @property
    def is_job(self) -> bool:
        """Whether its pods run to completion, as those of a workflow or a CI runner do too."""
        if self.is_custom and self.replicas is None and self.pods:
            return self.pods[0].spec.restart_policy != "Always"
        return self.kind in ("Job", "CronJob")

    @property
    def is_operated(self) -> bool:
        """Whether a custom resource owns it or its pods, so that an operator may move them in its own way."""
        return self.is_custom or (self.controller is not None and self.controller.owner is not None)

    @property
    def size(self) -> int:
        return self.replicas if self.replicas is not None else sum(not pod.is_terminating for pod in self.pods)


class Workloads:
    """Every workload in a snapshot, with or without pods."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._by_ref: dict[str, Workload] = {}
        self._by_controller: dict[str, Workload] = {}
        self._by_pod: dict[str, Workload] = {}
        controllers = [(kind.name, item) for kind in kinds.CONTROLLERS for item in snapshot[kind]]
        for kind, controller in controllers:
            if not _is_go_between(kind, controller):
                self._by_controller[controller.uid] = self._add(_controlled_by(kind, controller))
        self._add_go_betweens([controller for kind, controller in controllers if _is_go_between(kind, controller)])
        for pod in snapshot[kinds.PODS]:
            if not (pod.is_over or pod.is_mirror):
                workload = self._by_pod[pod.uid] = self._owning(pod.owner, pod.namespace, pod.name)
                workload.pods.append(pod)

    def __iter__(self) -> Iterator[Workload]:
        return iter(self._by_ref.values())

    def get(self, ref: str) -> Workload | None:
        return self._by_ref.get(ref)

    def of(self, pod: Pod) -> Workload:
        """Finished pods and mirror pods belong to none."""
        return self._by_pod[pod.uid]

    def group(self, pods: list[Pod]) -> dict[Workload, list[Pod]]:
        """Those of `pods` that have to leave their nodes, by workload."""
        groups: dict[Workload, list[Pod]] = defaultdict(list)
        for pod in pods:
            if pod.is_workload:
                groups[self.of(pod)].append(pod)
        return dict(groups)

    def _add(self, workload: Workload) -> Workload:
        return self._by_ref.setdefault(workload.ref, workload)

    def _add_go_betweens(self, controllers: list[Controller]) -> None:
        for controller in controllers:
            workload = self._owning(controller.owner, controller.namespace, controller.name)
            self._by_controller[controller.uid] = workload
            # An Argo Rollout is not read, but the ReplicaSets that it owns say how many pods it wants.
            if workload.controller is None and controller.spec.replicas is not None:
                workload.replicas = (workload.replicas or 0) + controller.spec.replicas
                workload.min_ready_seconds = max(workload.min_ready_seconds, controller.spec.min_ready_seconds)

    def _owning(self, owner: Owner | None, namespace: str, name: str) -> Workload:
        if owner is None:
            return self._add(Workload("Pod", namespace, name))
        if known := self._by_controller.get(owner.uid):
            return known
        is_custom = (owner.api_version, owner.kind) not in _BUILT_IN
        return self._add(Workload(owner.kind, namespace, owner.name, is_custom=is_custom))


def _is_go_between(kind: str, controller: Controller) -> bool:
    """A Deployment's ReplicaSet or a CronJob's Job: its owner is what people know the workload by."""
    owner = controller.owner
    return owner is not None and (kind == "ReplicaSet" or (kind, owner.kind) == ("Job", "CronJob"))


def _controlled_by(kind: str, controller: Controller) -> Workload:
    return Workload(
        kind,
        controller.namespace,
        controller.name,
        controller,
        replicas=controller.spec.replicas,
        min_ready_seconds=controller.spec.min_ready_seconds,
    )
