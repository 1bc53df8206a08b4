"""These writers stop pods, which cannot be undone."""

from poolshift.engine.drain.writer import Writer
from poolshift.engine.reconcile.nodes import batched
from poolshift.model.kube.disruption import Eviction, EvictionReply
from poolshift.model.kube.pod import Pod
from poolshift.planning.drain.view import View


class Evictor(Writer):
    def start(self, view: View, pods: list[Pod]) -> None:
        ctx, log = self._ctx, view.log
        for batch in batched(pods):
            if self._is_interrupted():
                return
            ctx.confirm_control()
            for pod, reply in zip(batch, ctx.kube.evict(batch), strict=True):
                view.attempts.note(pod, reply, ctx.now)
                if reply.outcome is Eviction.ACCEPTED:
                    log.advanced_at = ctx.now
                    ref = view.workloads.of(pod).ref
                    if release := log.releases.get(ref):
                        release.advanced_at = ctx.now
                    if view.came_back(pod):
                        log.returns[ref] = log.returns.get(ref, 0) + 1


class Deleter(Writer):
    def start(self, view: View, pods: list[Pod]) -> None:
        for pod in filter(self._written.is_first, pods):
            self._ctx.confirm_control()
            if self._ctx.kube.delete_pod(pod):
                view.attempts.note(pod, EvictionReply(Eviction.ACCEPTED), self._ctx.now)
