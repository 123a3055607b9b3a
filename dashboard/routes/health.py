from django.urls import path

from dashboard.views import coverage, daemonsets, findings, fleet, history, nodes, requirements, search

urlpatterns = [
    path("", fleet.fleet, name="fleet"),
    path("search/", search.search, name="search"),
    path("clusters/<int:pk>/", fleet.cluster_detail, name="cluster"),
    path("clusters/<int:pk>/poll/", fleet.poll_now, name="poll_cluster"),
    path("clusters/<int:pk>/timeline/", history.cluster_timeline, name="cluster_timeline"),
    path("clusters/<int:pk>/compare/", history.cluster_compare, name="cluster_compare"),
    path("daemonsets/", daemonsets.daemonset_list, name="daemonsets"),
    path("daemonsets/<int:pk>/", daemonsets.daemonset_detail, name="daemonset"),
    path("daemonsets/<int:pk>/history/", history.daemonset_history, name="daemonset_history"),
    path("coverage/", coverage.coverage, name="coverage"),
    path("nodes/", nodes.node_list, name="nodes"),
    path("nodes/export/", nodes.node_export, name="nodes_csv"),
    path("nodes/<int:pk>/", nodes.node_detail, name="node"),
    path("inventory/", nodes.inventory, name="inventory"),
    path("findings/", findings.finding_list, name="findings"),
    path("findings/<int:pk>/", findings.finding_detail, name="finding"),
    path("findings/<int:pk>/acknowledge/", findings.acknowledge, name="acknowledge_finding"),
    path("findings/<int:pk>/unacknowledge/", findings.unacknowledge, name="unacknowledge_finding"),
    path("findings/<int:pk>/silence/", findings.silence, name="silence_finding"),
    path("findings/<int:pk>/unsilence/", findings.unsilence, name="unsilence_finding"),
    path("required/", requirements.requirement_list, name="requirements"),
    path("required/new/", requirements.requirement_edit, name="requirement_new"),
    path("required/<int:pk>/", requirements.requirement_edit, name="requirement_edit"),
    path("required/<int:pk>/delete/", requirements.requirement_delete, name="requirement_delete"),
    path("required/<int:pk>/waive/", requirements.waiver_new, name="waiver_new"),
    path("waivers/<int:pk>/delete/", requirements.waiver_delete, name="waiver_delete"),
]
