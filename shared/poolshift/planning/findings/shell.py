"""These functions write fixes that can be pasted into a shell, whatever the names in them hold.

A fix's commands only read, or make a change that takes nothing down. Any other is a comment under "Only if": deleting
anything, removing a finalizer or a toleration, exempting a namespace from a webhook, letting two pods run where the
strategy prevents it, or a patch whose rollout would stop a lone pod or leave `hostPath` data behind. No fix adds a
replica, or loosens a budget beyond one pod at a time.
"""

import json
import shlex

from poolshift.model.document import Json


def script(*lines: str) -> str:
    return "\n".join(dict.fromkeys(lines))


def comment(text: str) -> str:
    """Returns the text as a shell comment. It is kept to one line, since a second one would be run."""
    return "# " + "".join(char if char.isprintable() else " " for char in text)


def quoted(*texts: str) -> str:
    """Sets off commands or YAML as indented comments, so that pasting them does nothing."""
    return "\n".join(comment(f"  {line}") for text in texts for line in text.split("\n"))


def only_if(condition: str, *commands: str) -> str:
    """Writes commands that can do harm as comments, under what to weigh: "Only if {condition}:"."""
    return script(comment(f"Only if {condition}:"), quoted(*dict.fromkeys(commands)))


def kubectl(*words: str, namespace: str = "") -> str:
    return shlex.join(["kubectl", *(["-n", namespace] if namespace else []), *words])


def patch(kind: str, namespace: str, name: str, change: Json | list[Json]) -> str:
    """Returns the kubectl command for a merge patch, or for a JSON patch if `change` is a list of operations."""
    style = "json" if isinstance(change, list) else "merge"
    body = json.dumps(change, separators=(",", ":"))
    return kubectl("patch", kind.lower(), name, f"--type={style}", "-p", body, namespace=namespace)


def recount(namespace: str, budget: str) -> tuple[str, ...]:
    """Returns commands that change a PodDisruptionBudget and change it back, so that Kubernetes counts its pods afresh.

    When a pod changes, Kubernetes recounts only one of the budgets that select it, so the others fall out of date.
    """
    annotate = ("annotate", "--overwrite", "poddisruptionbudget", budget)
    return tuple(kubectl(*annotate, f"poolshift/recount{end}", namespace=namespace) for end in ("=now", "-"))


def waiver(code: str, object: str) -> str:
    """Returns the words that tell a person how to waive a finding."""
    return f"add {json.dumps({'code': code, 'object': object})} to the request's waivers"
