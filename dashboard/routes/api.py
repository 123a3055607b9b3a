from django.urls import path, re_path

from dashboard.api import metrics, root
from dashboard.views import api_reference, tokens

urlpatterns = [
    path("api/v1/", root.index),
    path("api/v1/docs", api_reference.api_reference, name="api_docs"),
    path("api/v1/openapi.json", root.openapi, name="openapi"),
    path("api/v1/", root.patterns()),
    re_path("^api/", root.no_such_endpoint),
    path("metrics", metrics.metrics, name="metrics"),
    path("tokens/", tokens.tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke_token, name="token_revoke"),
]
