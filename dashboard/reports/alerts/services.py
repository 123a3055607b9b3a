"""Sends notifications through Apprise, which is slow to import and so is loaded on first use."""

import logging
import re
from typing import Any

from django.conf import settings
from django.utils.text import Truncator

from clusters.analysis.vocabulary import Severity
from clusters.errors import InputError
from clusters.secrets import unseal
from dashboard.models import Notification
from dashboard.reports.alerts.messages import chat_body
from dashboard.reports.errors import DeliveryError
from dashboard.reports.plain import inert

TIMEOUT_SECONDS = 20
_TYPES = {Severity.CRITICAL: "failure", Severity.WARNING: "warning", Severity.INFO: "info"}
_TITLE_LENGTH = 200
# The message itself is refused, so retrying would only hold up those behind it.
_BAD_MESSAGE = {"400", "413", "422"}
_HTTP_STATUS = re.compile(r"error=(\d{3})\b")


def service_name(url: str) -> str:
    return str(_plugin(url).service_name)


def send(notification: Notification) -> None:
    try:
        plugin = _plugin(unseal(notification.channel.sealed_url).decode())
    except InputError:
        raise DeliveryError("The channel has no usable URL. Enter it again.", permanent=True) from None
    title = Truncator(inert(notification.title)).chars(_TITLE_LENGTH)
    is_over = notification.kind == Notification.Kind.RESOLVED
    kind = "success" if is_over else _TYPES[Severity(notification.severity)]
    if notification.channel.tracks_incidents:
        _update_incidents(plugin, notification, title, kind)
        return
    if plugin.service_name == "JSON":
        plugin.payload_extras |= {
            "status": notification.kind,
            "findings": notification.items,
            "omitted": notification.omitted,
        }
    # Teams takes only Markdown, and Apprise's conversion from text would escape the links.
    markdown = plugin.notify_format == "markdown"
    _notify(plugin, title, chat_body(notification, markdown), kind, "markdown" if markdown else "text")


def _update_incidents(plugin: Any, notification: Notification, title: str, kind: str) -> None:
    """The key makes a retry update its incident rather than open another, and lets a resolution find it."""
    incident = str(notification.incident)
    events = [("resolve", key) for key in notification.closes] or [("trigger", incident)]
    if notification.kind == Notification.Kind.TEST:
        events.append(("resolve", incident))
    plugin.details["findings"] = chat_body(notification)
    if notification.items:
        plugin.click = plugin.click or notification.items[0]["url"]
    for action, key in events:
        plugin.action, plugin.dedup = action, key
        _notify(plugin, "", title, kind)


def _plugin(url: str) -> Any:
    import apprise

    # Apprise's warnings can quote a token that it dislikes, and its debug lines quote whole URLs.
    logging.getLogger("apprise").propagate = False
    asset = apprise.AppriseAsset(
        app_id="Everynode",
        app_desc="Everynode",
        app_url=settings.BASE_URL,
        image_url_mask="",
        image_url_logo="",
    )
    try:
        plugin = apprise.Apprise.instantiate(url, asset=asset)
    except ValueError:
        plugin = None
    if plugin is None:
        raise InputError(
            "Apprise does not recognise that URL. Paste a Slack or Teams webhook address as it is; "
            "for any other webhook, write jsons:// in place of https://."
        )
    return plugin


def _notify(plugin: Any, title: str, body: str, kind: str, body_format: str = "text") -> None:
    import apprise

    result = apprise.Apprise(plugin).notify(body, title, kind, body_format, timeout=TIMEOUT_SECONDS)
    if result:
        return
    # Only the status is taken from Apprise's log, since the rest may hold part of the URL.
    status = _HTTP_STATUS.search(" ".join(entry.message for entry in result.logs()))
    if status:
        raise DeliveryError(
            f"The service answered with HTTP {status[1]}.", permanent=status[1] in _BAD_MESSAGE
        )
    raise DeliveryError("The service could not be reached, did not answer in time, or refused the message.")
