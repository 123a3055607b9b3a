from django.urls import path

from dashboard.views import alerts

urlpatterns = [
    path("alerts/", alerts.alerts, name="alerts"),
    path("alerts/<int:pk>/retry/", alerts.retry_alert, name="alert_retry"),
    path("channels/new/", alerts.edit_channel, name="channel_new"),
    path("channels/<int:pk>/", alerts.edit_channel, name="channel_edit"),
    path("channels/<int:pk>/delete/", alerts.delete_channel, name="channel_delete"),
    path("channels/<int:pk>/test/", alerts.test_channel, name="channel_test"),
]
