"""What an admin gives to link a cluster to the place where its pools are defined."""

from collections.abc import Callable
from dataclasses import dataclass, field

from clusters.kube.connection import Secret


class SignIn(Secret, frozen=True):
    """One way to sign in, as an admin chose it. Each provider uses the fields that its methods name."""

    method: str = ""
    cloud: str = ""
    tenant_id: str = ""
    client_id: str = ""
    client_secret: str = ""
    # An identity to take on after signing in.
    role: str = ""
    external_id: str = ""


@dataclass(frozen=True)
class LinkField:
    label: str
    help_text: str = ""
    # A regular expression for the whole value, and the same in words.
    pattern: str = ""
    rule: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    is_long: bool = False
    # Raises InputError for what a pattern cannot judge.
    check: Callable[[str], object] | None = None


@dataclass(frozen=True)
class SignInMethod:
    title: str
    # Fields of SignIn. A secret is kept only while the method needs it.
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Linking:
    slug: str
    title: str
    # What a link adds, in a sentence.
    purpose: str
    resource_label: str
    resource_help: str
    resource_rule: str
    methods: dict[str, SignInMethod] = field(default_factory=dict)
    # By field of SignIn.
    fields: dict[str, LinkField] = field(default_factory=dict)
    # Turns the other ways in which people write the resource into its ID.
    tidy: Callable[[str], str] = str
    # The pools are objects in another connected cluster, whose credentials are used.
    through_cluster: bool = False

    @property
    def route_name(self) -> str:
        return f"{self.slug}_link"
