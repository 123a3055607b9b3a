from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from dashboard.views import accounts

urlpatterns = [
    path("setup/<str:token>/", accounts.setup, name="setup"),
    path("login/", LoginView.as_view(template_name="admin/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
]
