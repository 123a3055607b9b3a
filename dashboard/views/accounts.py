from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, UserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from dashboard.accounts import first_admin, oidc
from dashboard.roles import Role, requires, set_role

PASSWORD_HELP = "At least 8 characters, and not a common password."


@login_not_required
def login(request: HttpRequest) -> HttpResponseBase:
    context = {"single_sign_on": oidc.is_enabled(), "admin_exists": first_admin.admin_exists()}
    return LoginView.as_view(template_name="accounts/login.html", extra_context=context)(request)


@login_not_required
@never_cache
def setup(request: HttpRequest, token: str) -> HttpResponse:
    if not first_admin.is_valid(token):
        return render(request, "accounts/setup_closed.html", status=404)
    form: UserCreationForm[User] = UserCreationForm(request.POST or None)
    for name, field in form.fields.items():
        field.help_text = PASSWORD_HELP if name == "password1" else ""
    if not form.is_valid():
        return render(request, "accounts/setup.html", {"form": form})
    with transaction.atomic():
        user = form.save()
        set_role(user, Role.ADMIN)
    auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    return redirect("/")


@requires(Role.VIEWER)
def password_change(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    form = PasswordChangeForm(request.user, request.POST or None)
    form.fields["new_password1"].help_text = PASSWORD_HELP
    form.fields["new_password2"].help_text = ""
    if not form.is_valid():
        return render(request, "accounts/password_change.html", {"form": form})
    auth.update_session_auth_hash(request, form.save())
    messages.success(request, "Your password is changed, and your other sessions have ended.")
    return redirect("/")
