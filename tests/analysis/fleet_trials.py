"""Seeded fleets that measure the gate and the bad pairs. Run it as a module to repeat the docs' figures."""

import random
from collections import Counter
from typing import NamedTuple

from clusters.analysis.fleet.cohorts import POSITIONS, RESTART_RATES, Cohort, Sighting
from clusters.analysis.fleet.gate import Outcome, decide
from clusters.analysis.fleet.pairs import find_pairs

# The rules were worked out on the seeds below this one, which would flatter them.
FIRST_SEED = 10_000
OLD, NEW = "2.0", "2.1"
KERNELS = ["5.10.200", "5.15.87", "6.1.90", "6.8.12", "6.12.55"]
PLANTED = ["kernelVersion", "architecture", "containerRuntimeVersion", "instanceType"]


class Machine(NamedTuple):
    cluster: int
    version: str
    values: tuple[str, ...]


def machines(rng):
    """4 to 40 clusters of 1 to 4 pools, with a rollout by canaries, by rings, or anywhere in between."""
    style, progress = rng.choice(["canaries", "rings", "spread"]), rng.uniform(0.1, 0.9)
    fleet = []
    for cluster in range(rng.randint(4, 40)):
        share = {"canaries": 0.08, "rings": rng.random() < progress, "spread": progress}[style]
        kubelet = f"v1.{rng.randint(31, 34)}.1"
        for pool in range(rng.randint(1, 4)):
            kernel = rng.choice(KERNELS)
            architecture = rng.choice(["amd64", "amd64", "amd64", "arm64"])
            runtime, size = f"containerd://{rng.choice(['1.7', '2.0', '2.1'])}", f"size-{rng.randint(1, 6)}"
            for _ in range(rng.randint(1, 12)):
                image, zone = f"Linux {kernel[0]}", f"zone-{rng.randint(1, 3)}"
                values = ("linux", architecture, kernel, image, runtime, kubelet, f"pool-{pool}", zone, size)
                fleet.append(Machine(cluster, NEW if rng.random() < share else OLD, values))
    return fleet


def sightings(fleet, fails, restart_rate=lambda machine: 0):
    outcomes = {}
    for machine in fleet:
        outcomes.setdefault(machine, []).append(None if fails(machine) else restart_rate(machine))
    result = []
    for machine, own in outcomes.items():
        rates = [rate for rate in own if rate is not None]
        restarting = tuple(sum(rate >= level for rate in rates) for level in RESTART_RATES)
        cohort = Cohort(machine.values, len(rates), len(own) - len(rates), restarting=restarting)
        result.append(Sighting(machine.cluster, machine.version, cohort))
    return result


def gate(seen):
    own = [each for each in seen if each.version == NEW]
    return decide(f"sensor {NEW}", own, [each for each in seen if each.version != NEW]).outcome


def comparable_fleet(rng):
    while True:
        fleet = machines(rng)
        if min(Counter(machine.version for machine in fleet)[version] for version in (OLD, NEW)) >= 10:
            return fleet


def scattered(rng):
    rate = rng.choice([0.005, 0.01, 0.02, 0.05, 0.1])
    return sightings(comparable_fleet(rng), lambda machine: rng.random() < rate)


def broken_cluster(rng):
    """One cluster fails on most of its nodes, whatever they run."""
    fleet = comparable_fleet(rng)
    broken, noise = rng.choice(fleet).cluster, rng.choice([0, 0.01])
    return sightings(fleet, lambda machine: rng.random() < (0.9 if machine.cluster == broken else noise))


def bad_kernel_for_both(rng):
    """Every version fails on one kernel, and the new version has more than its share of those nodes."""
    fleet = comparable_fleet(rng)
    kernel = rng.choice(fleet).values[2]
    fleet = [
        each._replace(version=NEW) if each.values[2] == kernel and rng.random() < 0.5 else each
        for each in fleet
    ]
    fleet.append(next(each for each in fleet if each.values[2] == kernel)._replace(version=OLD))
    return sightings(fleet, lambda machine: rng.random() < (0.95 if machine.values[2] == kernel else 0.005))


def restarting_alike(rng):
    """Both restart at one rate. New pods are hours old, and old ones weeks."""
    rate = rng.choice([0.1, 0.5, 1, 3, 10])

    def measured(machine):
        days = rng.uniform(0.05, 2) if machine.version == NEW else rng.uniform(5, 30)
        restarts, clock = 0, rng.expovariate(rate)
        while clock < days:
            restarts, clock = restarts + 1, clock + rng.expovariate(rate)
        return restarts / max(days, 0.25) if restarts >= 3 else 0

    return sightings(comparable_fleet(rng), lambda machine: False, measured)


def planted(rng, noise):
    """The new version fails on five or more nodes with one attribute. Gives that attribute too."""
    while True:
        fleet = comparable_fleet(rng)
        attribute = rng.choice(PLANTED)
        position = POSITIONS[attribute]
        value = rng.choice(fleet).values[position]
        hit = [each for each in fleet if each.version == NEW and each.values[position] == value]
        if len(hit) >= 5:
            break
    doomed = set(hit)
    return sightings(fleet, lambda machine: machine in doomed or rng.random() < noise), (attribute, value)


def failing_anywhere(rng):
    """The new version fails on 5 to 15 nodes that have nothing in common, and the old one on none."""
    fleet = comparable_fleet(rng)
    new = sum(machine.version == NEW for machine in fleet)
    failing = min(rng.randint(5, 15), new)
    fates = iter(rng.sample([True] * failing + [False] * (new - failing), new))
    return sightings(fleet, lambda machine: machine.version == NEW and next(fates))


def generators(trials):
    return map(random.Random, range(FIRST_SEED, FIRST_SEED + trials))


def outcomes(make, trials):
    tally = Counter(gate(make(rng)) for rng in generators(trials))
    return {outcome: tally[outcome] / trials for outcome in Outcome}


def false_pair_rate(make, trials):
    return sum(bool(find_pairs(make(rng))) for rng in generators(trials)) / trials


def found_pair_rate(trials):
    """Of the planted pairs that three or more clusters have, beside ten or more other nodes."""
    found = tried = 0
    for rng in generators(trials):
        seen, (attribute, value) = planted(rng, 0.01)
        new = [each for each in seen if each.version == NEW]
        clusters = {each.cluster for each in new if each.cohort.value_of(attribute) == value}
        others = sum(each.cohort.judged for each in new if each.cohort.value_of(attribute) != value)
        if len(clusters) >= 3 and others >= 10:
            tried += 1
            found += any(pair[:3] == (NEW, attribute, value) for pair in find_pairs(seen))
    return found / tried


HARMLESS = {
    "failures scattered at random": scattered,
    "one broken cluster": broken_cluster,
    "a kernel that every version fails on": bad_kernel_for_both,
    "the same restart rate": restarting_alike,
}
HARMFUL = {
    "fails with one attribute": lambda rng: planted(rng, 0)[0],
    "the same, and 2% of all nodes fail": lambda rng: planted(rng, 0.02)[0],
    "fails on 5 to 15 nodes at random": failing_anywhere,
}


def main(trials=1000):
    for title, make in (HARMLESS | HARMFUL).items():
        shares = ", ".join(f"{outcome} {share:.2%}" for outcome, share in outcomes(make, trials).items())
        print(f"Gate, {title}: {shares}", flush=True)
    print(f"Pairs, failures scattered at random: {false_pair_rate(scattered, trials):.2%} get one")
    print(f"Pairs, one broken cluster: {false_pair_rate(broken_cluster, trials):.2%} get one")
    print(f"Pairs, planted: {found_pair_rate(trials):.2%} are found")


if __name__ == "__main__":
    main()
