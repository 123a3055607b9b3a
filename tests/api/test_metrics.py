import re
from pathlib import Path

import yaml
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from clusters.models import Cluster
from clusters.recording.recorder import record
from dashboard.api.metrics import Fleet
from tests.builders import daemonset, dead, nodes, observe, pods, waiting

RULES = Path(__file__).parents[2] / "deploy/prometheus-rules.yaml"


class Scrape:
    def __init__(self, api):
        self.text = api.client.get("/metrics").text
        self.samples = [
            each for family in text_string_to_metric_families(self.text) for each in family.samples
        ]

    def __call__(self, name, **labels):
        named = (each for each in self.samples if each.name == f"everynode_{name}")
        return [each.value for each in named if labels.items() <= each.labels.items()]


def test_it_has_health_coverage_and_findings_but_names_no_node(api, incidents, dead_node):
    scrape = Scrape(api)
    shipper = {"cluster": "incidents", "daemonset": "log-shipper"}
    assert scrape("daemonset_health", health="healthy", **shipper) == [1]
    assert sum(scrape("daemonset_health", **shipper)) == 1
    assert scrape("daemonset_nodes_covered", **shipper) == [18]
    assert scrape("daemonset_nodes_eligible", **shipper) == [24]
    assert scrape("findings", cluster="dead-node", code="node-down") == [1]
    assert sum(scrape("findings", cluster="incidents")) == incidents.findings.count()
    for name in dead_node.nodes.union(incidents.nodes.all()).values_list("name", flat=True):
        assert name not in scrape.text


def test_a_dead_poller_shows_and_old_counts_are_withheld(api, cluster, stopwatch):
    record(cluster, observe(nodes(2), [daemonset()], at=stopwatch.now))
    polled_at = stopwatch.now.timestamp()
    assert Scrape(api)("polling_stopped") == [0]
    stopwatch.advance(minutes=5)
    scrape = Scrape(api)
    assert scrape("polling_stopped") == scrape("cluster_unknown") == scrape("poll_backlog") == [1]
    assert scrape("cluster_data_age_seconds") == [300]
    assert scrape("last_poll_timestamp_seconds") == [polled_at]
    assert scrape("daemonset_health", health="unknown") == [1]
    assert scrape("daemonset_nodes_covered") == []


def test_a_clusters_name_stays_inside_its_label(api):
    name = 'a"} 1\neverynode_fake{x="\\'
    Cluster.objects.create(name=name, source="kubeconfig")
    assert Scrape(api)("cluster_unknown", cluster=name) == [1]


def test_the_example_rules_use_only_what_is_served(api, cluster, stopwatch, tick):
    fleet, agent = nodes(2), daemonset()
    running = [waiting(agent, fleet[0]), *pods(agent, fleet[1:])]
    record(cluster, observe([*fleet, dead("gone")], [agent], running, at=stopwatch.now))
    tick()
    served = {sample.name: sample.labels for sample in Scrape(api).samples}
    rules = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    used = [pair for rule in rules for pair in re.findall(r"(everynode_\w+)(\{.*?\})?", rule["expr"])]
    assert ("everynode_polling_stopped", "") in used
    for name, matchers in used:
        assert set(re.findall(r"(\w+)=", matchers)) <= served[name].keys()


def test_the_text_is_what_prometheus_own_library_writes(api, incidents, stopwatch):
    Cluster.objects.update(name='a "quoted" \\ {name}\n')
    assert Scrape(api).text == generate_latest(Fleet()).decode()


def test_a_scrape_can_choose_clusters_and_series(api, incidents, dead_node):
    Cluster.objects.filter(pk=incidents.pk).update(labels={"env": "prod"})

    def samples(query):
        response = api.client.get(f"/metrics?{query}")
        return [line for line in response.text.splitlines() if not line.startswith("#")]

    assert samples("cluster=dead-node&series=cluster_nodes") == [
        'everynode_cluster_nodes{cluster="dead-node"} 5.0'
    ]
    assert samples("selector=env%3Dprod&name[]=everynode_cluster_nodes") == [
        'everynode_cluster_nodes{cluster="incidents"} 26.0'
    ]
    assert len(samples("cluster=dead-node&series=daemonset_health&health=current")) == 3
    for query in ("cluster=typo", "series=typo", "health=typo", "selector=a%3D%3D%3Db"):
        assert api.client.get(f"/metrics?{query}").status_code == 400
    misspelt = api.client.get("/metrics?clusters=dead-node&health=current")
    assert misspelt["Warning"] == '299 - "Ignored the unknown parameter clusters. Did you mean cluster?"'
    assert api.client.get("/metrics", headers={"Accept-Encoding": "gzip"})["Content-Encoding"] == "gzip"
