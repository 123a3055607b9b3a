from django.urls import path

from dashboard.views import agents, evidence, incidents

_ACKNOWLEDGEMENT, _SILENCE = {"kind": "acknowledgement"}, {"kind": "silence"}

urlpatterns = [
    path("agents/", agents.agent_list, name="agents"),
    path("agents/<str:name>/", agents.agent_detail, name="agent"),
    path("agents/<str:name>/version/", agents.agent_version, name="agent_version"),
    path("agents/<str:name>/identity/", agents.agent_identity, name="agent_identity"),
    path("daemonsets/<int:pk>/agent/", agents.agent_of_daemonset, name="agent_of_daemonset"),
    path("pairs/<int:pk>/dismiss/", agents.dismiss_pair, name="dismiss_pair"),
    path("pairs/<int:pk>/restore/", agents.restore_pair, name="restore_pair"),
    path("incidents/<slug:key>/", incidents.incident_detail, name="incident"),
    path(
        "incidents/<slug:key>/acknowledge/", incidents.hold_incident, _ACKNOWLEDGEMENT, "acknowledge_incident"
    ),
    path(
        "incidents/<slug:key>/unacknowledge/",
        incidents.release_incident,
        _ACKNOWLEDGEMENT,
        "unacknowledge_incident",
    ),
    path("incidents/<slug:key>/silence/", incidents.hold_incident, _SILENCE, "silence_incident"),
    path("incidents/<slug:key>/unsilence/", incidents.release_incident, _SILENCE, "unsilence_incident"),
    path("required/evidence/", evidence.evidence, name="requirement_evidence"),
]
