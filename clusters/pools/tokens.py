"""Makes a managed cluster's token from a link's credentials, so that no plug-in has to be run."""

from collections.abc import Sequence

from msgspec.structs import replace

from clusters.kube.connection import Connection, Plugin, Secret, TokenIssuer
from clusters.pools.providers import PROVIDERS, provider_for
from clusters.pools.providers.base import Provider
from clusters.pools.providers.links import SignIn


class _TokenSource(Secret, frozen=True):
    """A value, so that a kept connection is known to be the same until its link is edited."""

    resource_id: str
    sign_in: SignIn

    def __call__(self) -> str:
        return provider_for(self.resource_id).cluster_token(self.resource_id, self.sign_in)


def issuer_for(plugin: Plugin, names: Sequence[str]) -> TokenIssuer | None:
    """The clouds' commands name a kubeconfig's entries after the cluster's resource."""
    for provider in PROVIDERS:
        if provider.linking and provider.replaces_plugin(plugin):
            resource_id = next(filter(provider.answers_for, map(provider.linking.tidy, names)), "")
            return TokenIssuer(provider.key, resource_id, provider.role_in(plugin))
    return None


def provider_of(issuer: TokenIssuer) -> Provider:
    return next(provider for provider in PROVIDERS if provider.key == issuer.provider)


def signed_in(connection: Connection, resource_id: str, sign_in: SignIn) -> Connection:
    identity = replace(connection.identity, token_source=_TokenSource(resource_id, sign_in))
    return replace(connection, identity=identity)
