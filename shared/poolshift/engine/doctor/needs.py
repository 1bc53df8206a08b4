"""These are the queues, actions and rights that the app needs. Tests keep them equal to what infra/ provides."""

from poolshift.model.azure.access import MACHINE_ACTIONS, READ_LOCKS, READ_MAINTENANCE, Right
from poolshift.model.kube import kinds
from poolshift.planning.workloads import releases

QUEUES = (
    *(name + suffix for name in ("wakeups", "aks-events", "announcements") for suffix in ("", "-poison")),
    "webjobs-blobtrigger-poison",
)

READ_PERMISSIONS = "Microsoft.Authorization/permissions/read"
READ_EVENT_SUBSCRIPTIONS = "Microsoft.EventGrid/eventSubscriptions/read"
"""The two actions that only `doctor` cannot do without."""

_CLUSTERS = "Microsoft.ContainerService/managedClusters"
ACTIONS = (
    f"{_CLUSTERS}/read",
    f"{_CLUSTERS}/write",
    f"{_CLUSTERS}/upgradeProfiles/read",
    f"{_CLUSTERS}/listClusterUserCredential/action",
    f"{_CLUSTERS}/agentPools/read",
    f"{_CLUSTERS}/agentPools/write",
    f"{_CLUSTERS}/agentPools/delete",
    f"{_CLUSTERS}/agentPools/upgradeProfiles/read",
    f"{_CLUSTERS}/agentPools/upgradeNodeImageVersion/action",
    # The rest are granted on the subscription, from which a cluster inherits them.
    "Microsoft.ContainerService/locations/kubernetesVersions/read",
    "Microsoft.ContainerService/locations/operations/read",
    "Microsoft.Compute/locations/usages/read",
    "Microsoft.Compute/skus/read",
)

OPTIONAL_ACTIONS = {
    READ_LOCKS: "foresee that a lock keeps a pool from being deleted",
    READ_MAINTENANCE: "warn of AKS's maintenance window",
    **dict.fromkeys(MACHINE_ACTIONS, "use extraNodes"),
}
"""The actions that a run can do without, and what each is for. The roles of release 0.1.0 lack them."""

_GATEWAYS = "warn of workloads behind Application Gateway"
FEATURES = {
    **dict.fromkeys(releases.OWN_RIGHTS, "release pods for startFirst: always"),
    Right("create", "pods"): "ask by a dry run whether a replacement would be admitted",
    Right("list", "configmaps"): "see that a replacement's ConfigMap is gone",
    Right("list", "events"): "quote a controller that fails to create a replacement",
    Right("list", "resourcequotas"): "foresee a full ResourceQuota",
    Right("list", "ingresses", "networking.k8s.io"): _GATEWAYS,
    Right("list", "ingressclasses", "networking.k8s.io"): _GATEWAYS,
    Right(
        "list", "validatingadmissionpolicies", "admissionregistration.k8s.io"
    ): "tell whom an admission policy is for",
}
"""The rights that a run can do without, and what each is for. The role of release 0.1.0 has all the others."""

RIGHTS = (
    *(
        Right(verb, kind.plural, kind.api_version.rpartition("/")[0])
        for verb, group in (("list", kinds.ALL), ("watch", kinds.WATCHED))
        for kind in group
    ),
    Right("get", "nodes"),
    Right("patch", "nodes"),
    Right("delete", "pods"),
    Right("create", "pods/eviction"),
    Right("patch", "deployments", "apps"),
    Right("get", "/metrics"),
    Right("list", "configmaps"),
    Right("list", "events"),
    Right("create", "pods"),
    *releases.OWN_RIGHTS,
)
