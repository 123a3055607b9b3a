from django.urls import path

from dashboard.api import push as api
from dashboard.views import push

urlpatterns = [
    path("api/v1/push", api.push, name="push"),
    path("connect/push/", push.add, name="connect_push"),
    path("clusters/<int:pk>/push/", push.progress, name="push_progress"),
    path("clusters/<int:pk>/push/tokens/", push.new_token, name="push_token"),
    path("clusters/<int:pk>/push/tokens/<int:token_pk>/revoke/", push.revoke_token, name="push_token_revoke"),
]
