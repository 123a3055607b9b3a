"""Users, with one plain choice of role in place of Django's flags, groups and permissions."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import AdminPasswordChangeForm, UserCreationForm
from django.contrib.auth.models import Group, User
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from clusters.models.grants import grants_of
from dashboard.accounts import grants_admin as grants_admin
from dashboard.accounts.first_admin import is_last_with_password
from dashboard.forms.versioned import VersionedForm
from dashboard.roles import Role, granted_role, set_role

admin.site.unregister([Group, User])

_NO_ROLE = 0


def _role_field() -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        choices=[
            (_NO_ROLE, "None: has only what grants give, on some clusters"),
            (Role.VIEWER.value, "Viewer: reads everything"),
            (Role.OPERATOR.value, "Operator: also proposes and applies changes"),
            (Role.ADMIN.value, "Admin: also manages clusters, credentials, channels and users"),
        ],
        coerce=lambda value: Role(int(value)) if int(value) else None,
        initial=Role.VIEWER.value,
        widget=forms.RadioSelect,
    )


class NewUserForm(UserCreationForm):  # type: ignore[type-arg]
    role = _role_field()


class UserForm(VersionedForm):
    role = _role_field()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["role"] = int(granted_role(self.instance) or _NO_ROLE)
        if hasattr(self.instance, "identity"):
            self.fields["role"].help_text = "Set again from the provider's groups at each single sign-on."


class PasswordForm(AdminPasswordChangeForm):  # type: ignore[type-arg]  # Generic in the stubs only.
    def clean(self) -> Any:
        cleaned = super().clean()
        if not self.cleaned_data.get("set_usable_password") and is_last_with_password(self.user):
            # On the field, since Django's page shows no other errors.
            refusal = "No other admin has a password, so turning this one off could shut everyone out."
            self.add_error("usable_password", refusal)
        return cleaned


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    form = UserForm
    add_form = NewUserForm
    change_password_form = PasswordForm
    add_fieldsets = [(None, {"fields": ["username", "email", "password1", "password2", "role"]})]
    fieldsets = [
        (None, {"fields": ["username", "email", "logs_in_with", "is_active", "last_login", "version"]}),
        ("Access", {"fields": ["role", "granted"]}),
    ]
    list_display = ["username", "email", "role_name", "is_active", "last_login"]
    list_filter = ["is_active"]
    search_fields = ["username", "email"]
    actions = None

    @admin.display(description="Role")
    def role_name(self, user: User) -> str:
        role = granted_role(user)
        return role.name.capitalize() if role else "Only by grants"

    @admin.display(description="Grants")
    def granted(self, user: User) -> str:
        rows = [
            (reverse("admin:clusters_grant_change", args=[grant.pk]), grant, grant.get_role_display())
            for grant in grants_of(user)
        ]
        listed = format_html_join("", '<div><a href="{}">{}</a>: {}</div>', rows)
        add = reverse("admin:clusters_grant_add", query={"user": user.pk})
        return format_html('{}<a class="addlink" href="{}">Add a grant</a>', listed, add)

    def logs_in_with(self, user: User) -> str:
        if hasattr(user, "identity"):
            return "Single sign-on"
        address = reverse("admin:auth_user_password_change", args=[user.pk])
        return format_html('A password. <a href="{}">Set a new one</a>', address)

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        # The audit log and approvals know people by name, so a name stays.
        return ["username", "logs_in_with", "last_login", "granted"] if obj else []

    # No admin can demote, deactivate or delete themselves, so there is always one left.
    def get_form(self, request: HttpRequest, obj: User | None = None, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, *args, **kwargs)
        if obj == request.user:
            form.base_fields["role"] = _role_field()
            for name in ("role", "is_active"):
                form.base_fields[name].disabled = True
                form.base_fields[name].help_text = "Only another admin can change this for you."
        return form

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return obj != request.user

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        set_role(form.instance, form.cleaned_data["role"])
