"""The file's other keys, and the order in which all are applied."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from clusters.analysis.wording import count
from clusters.models import Grant, Requirement, Waiver
from clusters.models.grants import Role
from clusters.secrets import holds, seal
from dashboard.accounts.grants import why_idle
from dashboard.configuration.cluster_section import Clusters
from dashboard.configuration.entries import (
    ChannelEntry,
    GrantEntry,
    RequirementEntry,
    ScheduleEntry,
    WaiverEntry,
)
from dashboard.configuration.section import (
    ChoosingSection,
    EntryError,
    Section,
    blaming,
    save,
    selector_caution,
)
from dashboard.models import Channel, Schedule
from dashboard.models.audience import addresses_in
from dashboard.reports.alerts.services import service_name


def _copied(holder: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(holder, name) for name in names}


class Requirements(ChoosingSection[Requirement, RequirementEntry]):
    key, noun, model = "requirements", "requirement", Requirement
    _PLAIN = ("name", "daemonsets", "node_selector")

    def entry_of(self, row: Requirement) -> RequirementEntry:
        return RequirementEntry(**_copied(row, self._PLAIN), clusters=self.choice_of(row))

    def write(self, row: Requirement, entry: RequirementEntry) -> None:
        self.save_choosing(row, entry.clusters, **_copied(entry, self._PLAIN))

    def judged_clusters(self, row: Requirement) -> Iterable[int]:
        return row.chosen_clusters().values_list("pk", flat=True)

    def lost_with(self, row: Requirement) -> list[str]:
        waivers = row.waivers.count()
        return [f"with its {count(waivers, 'waiver')}"] if waivers else []


class Waivers(Section[Waiver, WaiverEntry]):
    key, noun, model, may_repeat = "waivers", "waiver", Waiver, True
    _PLAIN = ("node_selector", "owner", "reason", "expires_at")

    def rows(self) -> QuerySet[Waiver]:
        return super().rows().select_related("requirement", "cluster")

    def title(self, entry: WaiverEntry) -> str:
        nodes = f", on {entry.node_selector}" if entry.node_selector else ""
        return f"of “{entry.requirement}” in “{entry.cluster}”{nodes}"

    def entry_of(self, row: Waiver) -> WaiverEntry:
        return WaiverEntry(
            requirement=row.requirement.name, cluster=row.cluster.name, **_copied(row, self._PLAIN)
        )

    def write(self, row: Waiver, entry: WaiverEntry) -> None:
        requirement = Requirement.objects.filter(name=entry.requirement).first()
        if requirement is None:
            raise EntryError("requirement", f"No requirement is named “{entry.requirement}”.")
        cluster = self.cluster_named("cluster", entry.cluster)
        save(row, requirement=requirement, cluster=cluster, **_copied(entry, self._PLAIN))

    def judged_clusters(self, row: Waiver) -> Iterable[int]:
        return [row.cluster_id]

    def caution(self, row: Waiver) -> str:
        if row.expires_at <= timezone.now():
            return "This waiver has expired, so it waives nothing."
        if row.requirement.chosen_among([row.cluster]):
            return ""
        return f"“{row.requirement}” is not required in “{row.cluster}”, so this waives nothing."


class Channels(ChoosingSection[Channel, ChannelEntry]):
    key, noun, model = "channels", "channel", Channel
    _PLAIN = ("name", "min_severity", "codes", "hold_minutes", "recovery_minutes", "enabled")

    def entry_of(self, row: Channel) -> ChannelEntry:
        if row.kind == Channel.Kind.EMAIL:
            destination: dict[str, Any] = {"recipients": row.addresses}
        else:
            destination = row.secret_reference or {"stored_url": True}
        return ChannelEntry(**_copied(row, self._PLAIN), **destination, clusters=self.choice_of(row))

    def completed(self, entry: ChannelEntry, stored: ChannelEntry) -> ChannelEntry:
        return entry.model_copy(update={"recipients": addresses_in("\n".join(entry.recipients))})

    def replaced_secret(self, row: Channel, entry: ChannelEntry) -> str:
        with blaming("url"):
            url = self.secret(entry.url).text.strip() if entry.url else ""
        return "url" if url and not holds(row.sealed_url, url.encode()) else ""

    def write(self, row: Channel, entry: ChannelEntry) -> None:
        values = _copied(entry, self._PLAIN) | self._destination(row, entry)
        reference = entry.model_dump(include={"url"}, exclude_defaults=True)
        self.save_choosing(row, entry.clusters, **values, secret_reference=reference)

    def _destination(self, row: Channel, entry: ChannelEntry) -> dict[str, object]:
        if entry.recipients:
            recipients = "\n".join(entry.recipients)
            if not addresses_in(recipients):
                raise EntryError("recipients", "Give at least one address.")
            return {"kind": Channel.Kind.EMAIL, "recipients": recipients, "sealed_url": "", "service": ""}
        if entry.stored_url and not row.sealed_url:
            raise EntryError("stored_url", "No URL is stored for this channel. Write “url: {env: VARIABLE}”.")
        if not (entry.url and self.replaced_secret(row, entry)):
            return {}
        url = self.secret(entry.url).text.strip()
        with blaming("url"):
            service = service_name(url)
        return {"kind": Channel.Kind.APPRISE, "sealed_url": seal(url.encode()), "service": service}


class Schedules(ChoosingSection[Schedule, ScheduleEntry]):
    key, noun, model = "schedules", "schedule", Schedule
    _PLAIN = ("name", "time_zone", "enabled")

    def entry_of(self, row: Schedule) -> ScheduleEntry:
        plain = _copied(row, self._PLAIN)
        return ScheduleEntry(
            **plain, cron=row.expression, recipients=row.addresses, clusters=self.choice_of(row)
        )

    def completed(self, entry: ScheduleEntry, stored: ScheduleEntry) -> ScheduleEntry:
        return entry.model_copy(update={"recipients": addresses_in("\n".join(entry.recipients))})

    def write(self, row: Schedule, entry: ScheduleEntry) -> None:
        values = _copied(entry, self._PLAIN) | {"recipients": "\n".join(entry.recipients)}
        if entry.cron != row.expression:
            values |= {"frequency": Schedule.Frequency.CRON, "cron": entry.cron}
        # Saving works this out. Naming it has it written.
        self.save_choosing(row, entry.clusters, **values, next_run_at=row.next_run_at)


class Grants(Section[Grant, GrantEntry]):
    key, noun, model, may_repeat = "grants", "grant", Grant, True

    def rows(self) -> QuerySet[Grant]:
        return super().rows().select_related("user")

    def title(self, entry: GrantEntry) -> str:
        holder = f"“{entry.user}”" if entry.user else f"the group “{entry.group}”"
        return f"to {holder} on {entry.clusters.selector if entry.clusters else 'every cluster'}"

    def entry_of(self, row: Grant) -> GrantEntry:
        holder = {"user": row.user.get_username()} if row.user else {"group": row.group}
        role = Role(row.role).name.lower()
        return GrantEntry.model_validate({**holder, "role": role, "clusters": row.cluster_selector or None})

    def write(self, row: Grant, entry: GrantEntry) -> None:
        user = User.objects.filter(username=entry.user).first() if entry.user else None
        if entry.user and user is None:
            raise EntryError("user", f"No user is named “{entry.user}”. Add them first, or name a “group”.")
        selector = entry.clusters.selector if entry.clusters else ""
        save(
            row, user=user, group=entry.group, role=Role[entry.role.upper()].value, cluster_selector=selector
        )

    def caution(self, row: Grant) -> str:
        return why_idle(row) or selector_caution(row.cluster_selector)


# Each comes after those that it can name.
SECTIONS: tuple[type[Section[Any, Any]], ...] = (Clusters, Requirements, Waivers, Channels, Schedules, Grants)
