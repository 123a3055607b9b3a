"""The clusters and the agents that one reader may see, and the names that those agents go by."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Count, QuerySet

from clusters.analysis.fleet.identity import Signature, agent_name
from clusters.analysis.selectors import parse_selector, selects
from clusters.analysis.wording import listing
from clusters.errors import InputError
from clusters.fleet.sightings import Member, load_members
from clusters.models import AgentInstall, Cluster
from clusters.models.grants import Person, Role, reach_of


class NoSuchAgentError(InputError):
    pass


@dataclass
class Agent:
    key: str
    name: str = ""
    # How many DaemonSets have each.
    signatures: Counter[Signature] = field(default_factory=Counter)
    chosen_names: Counter[str] = field(default_factory=Counter)

    @property
    def software(self) -> str:
        return self.signatures.most_common(1)[0][0].software

    @property
    def aliases(self) -> set[str]:
        return {name for each in self.signatures for name in (*each.names, each.software, each.repository)}


@dataclass
class Directory:
    # By ID: all that the reader may see, and those of them that were asked about.
    visible: dict[int, Member]
    chosen: dict[int, Member]
    # False if there may be clusters beyond `visible`.
    is_whole_fleet: bool

    @classmethod
    def of(cls, user: Person | None, selector: str = "", choose_none: bool = False) -> "Directory":
        """A user of None is a command, which sees everything."""
        expressions = parse_selector(selector)
        visible = load_members(Cluster.objects.visible_to(user))
        chosen = {pk: member for pk, member in visible.items() if selects(expressions, member.labels)}
        if choose_none:
            chosen = {}
        elif expressions and not chosen:
            raise InputError(f"No cluster's labels match “{selector}”.")
        return cls(visible, chosen, user is None or reach_of(user).everywhere(Role.VIEWER))

    @classmethod
    def limited_to(cls, clusters: QuerySet[Cluster]) -> "Directory":
        members = load_members(clusters)
        return cls(members, members, len(members) == Cluster.objects.count())

    @property
    def is_everything(self) -> bool:
        return self.is_whole_fleet and len(self.chosen) == len(self.visible)

    @cached_property
    def agents(self) -> list[Agent]:
        """By name. The names do not depend on the selector."""
        installs = AgentInstall.objects.current()
        if not self.is_whole_fleet:
            installs = installs.within(list(self.visible))
        agents: dict[str, Agent] = {}
        columns = ("agent", "chosen_name", *Signature._fields)
        for key, chosen, *signature, number in installs.values_list(*columns).annotate(Count("pk")):
            agent = agents.setdefault(key, Agent(key))
            agent.signatures[Signature(*signature)] += number
            if chosen:
                agent.chosen_names[chosen] += number
        _name(list(agents.values()))
        return sorted(agents.values(), key=lambda agent: agent.name)

    def agent(self, name: str) -> Agent:
        """By its own name, or by that of one of its DaemonSets, labels or images."""
        found = [agent for agent in self.agents if agent.name == name]
        found = found or [agent for agent in self.agents if name in agent.aliases - {""}]
        if not found and "/" in name:
            rows = AgentInstall.objects.current().filter(subject=name).values_list("cluster", "agent")
            keys = {key for cluster, key in rows if cluster in self.visible}
            found = [agent for agent in self.agents if agent.key in keys]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"“{name}” could be {listing([agent.name for agent in found], 10)}. Name one.")
        known = listing([agent.name for agent in self.agents], 20) or "none"
        raise NoSuchAgentError(f"No agent is named “{name}”. Known agents: {known}.")


def _name(agents: list[Agent]) -> None:
    """Where two would share a name, an operator's choice keeps it, or else the more widespread agent."""
    namesakes = defaultdict(list)
    for agent in agents:
        chosen = agent.chosen_names.most_common(1)
        namesakes[chosen[0][0] if chosen else _plain(agent_name(agent.signatures))].append(agent)
    taken = set(namesakes)
    for name, group in namesakes.items():
        group.sort(key=lambda agent: (not agent.chosen_names, -agent.signatures.total(), agent.key))
        group[0].name = name
        for number, agent in enumerate(group[1:], start=2):
            software = _plain(agent.software)
            options = (software, f"{name}-{software}", f"{name}-{software}-{number}")
            agent.name = next((option for option in options if option not in taken), options[-1])
            taken.add(agent.name)


def _plain(name: str) -> str:
    """A dump can hold any name at all, and this one goes in addresses and commands."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-") or "unnamed"
