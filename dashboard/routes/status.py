from django.urls import path

from dashboard.views import status

urlpatterns = [path("status/", status.status, name="status")]
