from django.urls import path

from clusters.pools.providers import LINKINGS
from dashboard.views import changes, pool_links, pools, preview, rollouts, runtime_classes, tolerations

_CLUSTER = "clusters/<int:cluster_pk>"

urlpatterns = [
    path("pools/", pools.pool_list, name="pools"),
    *(
        path(f"{_CLUSTER}/{slug}/", pool_links.pool_link, {"slug": slug}, each.route_name)
        for slug, each in LINKINGS.items()
    ),
    path(f"{_CLUSTER}/new-pool/", pools.pool_edit, name="pool_new"),
    path(f"{_CLUSTER}/pools/<path:name>/edit/", pools.pool_edit, name="pool_edit"),
    path(f"{_CLUSTER}/pools/<path:name>/delete/", pools.pool_delete, name="pool_delete"),
    path(f"{_CLUSTER}/pools/<path:name>/", pools.pool_detail, name="pool"),
    path(f"{_CLUSTER}/runtime-classes/", runtime_classes.runtime_classes, name="runtime_classes"),
    path(
        f"{_CLUSTER}/runtime-classes/<path:name>/",
        runtime_classes.runtime_class_tolerations,
        name="runtime_class",
    ),
    path("daemonsets/<int:pk>/tolerations/", tolerations.tolerations, name="tolerations"),
    path("daemonsets/<int:pk>/close-gap/", tolerations.close_gap, name="daemonset_close_gap"),
    path("daemonsets/<int:pk>/restart/", rollouts.restart, name="daemonset_restart"),
    path("daemonsets/<int:pk>/rollback/", rollouts.rollback, name="daemonset_rollback"),
    path("changes/", changes.change_list, name="changes"),
    path("changes/check/", preview.check_change, name="check_change"),
    path("changes/<int:pk>/", changes.change_detail, name="change"),
    path("changes/<int:pk>/download/<slug:form>/", changes.change_download, name="change_download"),
    path("changes/<int:pk>/approve/", changes.approve, name="change_approve"),
    path("changes/<int:pk>/apply/", changes.apply, name="change_apply"),
    path("changes/<int:pk>/cancel/", changes.cancel, name="change_cancel"),
    path("changes/<int:pk>/stop/", changes.stop, name="change_stop"),
    path("changes/<int:pk>/revert/", changes.revert, name="change_revert"),
]
