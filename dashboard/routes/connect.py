from django.urls import path

from dashboard.views import cluster_settings, connect, upload

urlpatterns = [
    path("connect/", connect.start, name="connect"),
    path("connect/in-cluster/", connect.use_service_account, name="connect_in_cluster"),
    path("connect/<uuid:draft_id>/", connect.choose, name="connect_contexts"),
    path("upload/", upload.upload_dump, name="upload_dump"),
    path("clusters/<int:pk>/settings/", cluster_settings.edit, name="cluster_settings"),
    path("clusters/<int:pk>/settings/test/", cluster_settings.check, name="check_cluster"),
    path("clusters/<int:pk>/settings/remove/", cluster_settings.remove, name="remove_cluster"),
]
