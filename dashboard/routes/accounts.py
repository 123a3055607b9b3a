from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from dashboard.views import accounts, sign_on

urlpatterns = [
    path("setup/<str:token>/", accounts.setup, name="setup"),
    path("login/", accounts.login, name="login"),
    # Open to all, or an expired session would be sent to log in only to log out.
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("password/", accounts.password_change, name="password_change"),
    path("oidc/login/", sign_on.start, name="oidc_login"),
    path("oidc/callback/", sign_on.finish, name="oidc_authentication_callback"),
]
