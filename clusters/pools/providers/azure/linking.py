"""What an admin gives to link a cluster to Azure."""

from clusters.pools.providers.azure.credentials import CLOUDS, Method
from clusters.pools.providers.links import LinkField, Linking, SignInMethod

_ID, _ID_RULE = r"[A-Za-z0-9][-A-Za-z0-9.]*", "only letters, digits, “-” and “.”"

LINKING = Linking(
    "azure",
    "Azure",
    "Adds Azure's view of each pool, and lets operators create, scale and delete pools.",
    resource_label="Resource ID",
    resource_help="As “az aks show --query id” prints it. An Arc connected cluster, or a hybrid "
    "provisioned cluster, works too.",
    resource_rule="Write /subscriptions/ID/resourceGroups/GROUP/providers/TYPE/NAME, where TYPE is one of "
    "Microsoft.ContainerService/managedClusters, Microsoft.Kubernetes/connectedClusters, "
    "Microsoft.HybridContainerService/provisionedClusters.",
    methods={
        Method.SERVICE_PRINCIPAL: SignInMethod(
            "Service principal", ("tenant_id", "client_id", "client_secret")
        ),
        Method.WORKLOAD_IDENTITY: SignInMethod("Workload identity of the pod that Everynode runs in"),
        Method.MANAGED_IDENTITY: SignInMethod("Managed identity of the machine that Everynode runs on"),
        Method.AZURE_CLI: SignInMethod("The Azure CLI's login on that machine"),
    },
    fields={
        "cloud": LinkField("Cloud", choices={key: cloud.title for key, cloud in CLOUDS.items()}),
        "tenant_id": LinkField("Tenant ID", pattern=_ID, rule=_ID_RULE),
        "client_id": LinkField(
            "Client ID", "For a service principal, or an identity that is not the default one.", _ID, _ID_RULE
        ),
        "client_secret": LinkField("Client secret", "For a service principal."),
    },
)
