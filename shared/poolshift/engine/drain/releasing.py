"""This writer releases pods from their ReplicaSets, and gives them back."""

from collections.abc import Callable, Sequence

from poolshift.engine.drain.writer import Writer
from poolshift.engine.errors import AdmissionDeniedError
from poolshift.engine.reconcile.nodes import batched
from poolshift.model.kube.pod import Pod
from poolshift.model.stored.move import Release
from poolshift.planning.drain.methods.release import why_not_release
from poolshift.planning.drain.view import View
from poolshift.planning.workloads.releases import is_unwanted, replacements_of
from poolshift.planning.workloads.workload import Workload

_Send = Callable[[Sequence[Pod]], list[str | None]]


class Releaser(Writer):
    def start(self, view: View, pods: list[Pod]) -> None:
        ctx, log = self._ctx, view.log
        # The guard's trial may only just have found a quota to be full.
        groups = {each: group for each, group in view.workloads.group(pods).items() if not why_not_release(view, each)}
        if not groups:
            return
        is_new = any(each.ref not in log.releases for each in groups)
        log.releases |= {each.ref: Release(advanced_at=ctx.now) for each in groups}
        if ctx.note_releasing() or is_new:
            ctx.before_change()
        for batch in batched([pod for group in groups.values() for pod in group]):
            if self._is_interrupted():
                return
            for pod, refusal in self._patch(ctx.kube.release, batch):
                if refusal:
                    self._attempts.refused_releases[view.workloads.of(pod).ref] = refusal
                else:
                    log.advanced_at = ctx.now

    def undo(self, workload: Workload) -> bool:
        return self.take_back([workload])

    def take_back(self, workloads: Sequence[Workload]) -> bool:
        """This returns their released pods. Only a fresh look shows whether that is done, so it is False if it wrote.

        A ReplicaSet that wants no pods would delete one at once, so the Eviction API is asked first.
        """
        kube, attempts = self._ctx.kube, self._attempts
        released = {each: [pod for pod in each.released if not attempts.is_patched(pod)] for each in workloads}
        self._evict([pod for each, pods in released.items() for pod in pods if is_unwanted(each, pod)])
        returning = {each: [pod for pod in pods if not attempts.has_gone(pod)] for each, pods in released.items()}
        # Even where the cost is refused, a ReplicaSet keeps as many Ready pods as it wants.
        self._send(kube.lower_cost, [pod for each, pods in returning.items() for pod in replacements_of(each, pods)])
        replies = self._patch(kube.take_back, [pod for pods in returning.values() for pod in pods])
        if refused := {pod.uid: refusal for pod, refusal in replies if refusal}:
            self._evict([pod for each in workloads for pod in self._spare(each) if pod.uid in refused])
            if stuck := [pod for pod, refusal in replies if refusal and not attempts.has_gone(pod)]:
                raise AdmissionDeniedError(f"Pod {stuck[0].name} cannot be taken back: {refused[stuck[0].uid]}")
        return not any(released.values())

    def _spare(self, workload: Workload) -> list[Pod]:
        """These released pods have an available replacement, so they can go if they cannot go back."""
        now, gone = self._ctx.now, self._attempts.has_gone
        available = sum(pod.is_available(now, workload.min_ready_seconds) and not gone(pod) for pod in workload.pods)
        is_shrinking = any(map(self._attempts.is_patched, workload.pods))
        return [] if is_shrinking else workload.released[: max(0, available - workload.size)]

    def _evict(self, pods: list[Pod]) -> None:
        for batch in batched([pod for pod in pods if not self._attempts.has_gone(pod)]):
            self._ctx.confirm_control()
            for pod, reply in zip(batch, self._ctx.kube.evict(batch), strict=True):
                self._attempts.note(pod, reply, self._ctx.now)

    def _patch(self, send: _Send, pods: Sequence[Pod]) -> list[tuple[Pod, str | None]]:
        replies = self._send(send, pods)
        for pod, refusal in replies:
            if not refusal:
                self._attempts.note_patch(pod)
        return replies

    def _send(self, send: _Send, pods: Sequence[Pod]) -> list[tuple[Pod, str | None]]:
        refusals = []
        for batch in batched(pods):
            self._ctx.confirm_control()
            refusals += send(batch)
        return list(zip(pods, refusals, strict=True))
