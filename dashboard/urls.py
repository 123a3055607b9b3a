from django.contrib import admin
from django.urls import include, path

# Here rather than at start-up, so that commands and workers do not load the admin site.
admin.autodiscover()

urlpatterns = [
    path("", include("dashboard.routes.accounts")),
    path("", include("dashboard.routes.connect")),
    path("", include("dashboard.routes.health")),
    path("", include("dashboard.routes.agents")),
    path("", include("dashboard.routes.pools")),
    path("", include("dashboard.routes.reports")),
    path("", include("dashboard.routes.alerts")),
    path("", include("dashboard.routes.push")),
    path("", include("dashboard.routes.api")),
    path("", include("dashboard.routes.status")),
    path("admin/", admin.site.urls),
]

handler500 = "dashboard.views.errors.server_error"
