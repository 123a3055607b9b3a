from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from clusters.errors import InputError
from clusters.management.base import EverynodeCommand
from clusters.models import PushToken
from clusters.push.receiving import pushed_cluster
from dashboard.models import ApiToken


class Command(EverynodeCommand):
    help = "Prints a new token: for a user's scripts, or for one cluster's pusher."

    def add_arguments(self, parser: ArgumentParser) -> None:
        holder = parser.add_mutually_exclusive_group(required=True)
        holder.add_argument("--user", metavar="NAME", help="The token acts as this user.")
        holder.add_argument(
            "--push",
            metavar="CLUSTER",
            help="The token can only push for this cluster, which is made if new.",
        )
        parser.add_argument(
            "--revoke-others", action="store_true", help="With --push: revoke the cluster's earlier tokens."
        )

    def handle(self, *args: Any, user: str | None, push: str | None, **options: Any) -> None:
        if push is not None:
            secret = _push_token(push, options["revoke_others"])
        elif options["revoke_others"]:
            raise InputError("--revoke-others goes with --push. A user's tokens are revoked on their page.")
        else:
            secret = _user_token(user or "")
        self.stdout.write(secret)


@transaction.atomic
def _push_token(name: str, revoke_others: bool) -> str:
    cluster = pushed_cluster(name)
    if revoke_others:
        for token in cluster.push_tokens.all():
            token.revoke()
    return PushToken.issue(cluster)


def _user_token(name: str) -> str:
    owner = User.objects.filter(username=name).first()
    if owner is None:
        raise InputError(f"No user is named “{name}”.")
    if not owner.is_active:
        raise InputError(f"The user “{name}” is disabled, so a token of theirs would not work.")
    return ApiToken.issue(owner, "Made by create_token")
