"""Measures the suspect finder on seeded random fleets: `python -m tests.analysis.suspect_trials`."""

import random

from clusters.analysis.suspects import ATTRIBUTES, Sample, find_suspects


def random_fleet(chance):
    """Two to eight pools of 3 to 60 nodes. As in real pools, most attributes go together."""
    fleet = []
    for pool in range(chance.randint(2, 8)):
        windows, arm = chance.random() < 0.1, chance.random() < 0.2
        image, kubelet, size = chance.randrange(3), chance.randrange(2), chance.randrange(4)
        upgraded_share = chance.choice([0, 0, 0.3, 0.6, 1])
        for _ in range(chance.randint(3, 60)):
            upgraded = chance.random() < upgraded_share
            os = "windows" if windows else "linux"
            fleet.append(
                (
                    os,
                    "arm64" if arm else "amd64",
                    f"{os}-kernel-{image}-{upgraded}",
                    f"{os}-image-{image}",
                    f"runtime-{image + upgraded}",
                    f"kubelet-{kubelet}",
                    f"pool-{pool}",
                    f"zone-{chance.randrange(3)}",
                    f"size-{size}-{arm}",
                )
            )
    return fleet


def group(fleet, position, value):
    return {index for index, values in enumerate(fleet) if values[position] == value}


def planted_ranks_first(chance, hit_rate=1.0, noise=0.0):
    """Fails `hit_rate` of the nodes with one value, and `noise` of the rest; five at least."""
    while True:
        fleet = random_fleet(chance)
        position = chance.randrange(len(ATTRIBUTES))
        cause = group(fleet, position, chance.choice(fleet)[position])
        failing = {
            index for index in range(len(fleet)) if chance.random() < (hit_rate if index in cause else noise)
        }
        if len(failing & cause) >= 5 and len(cause) < len(fleet):
            break
    suspects = find_suspects([Sample(index in failing, values) for index, values in enumerate(fleet)])
    # Another attribute that picks out the very same nodes is the same suspect.
    return any(
        group(fleet, list(ATTRIBUTES).index(first.attribute), first.value) == cause for first in suspects[:1]
    )


def scatter_gets_a_suspect(chance):
    fleet = random_fleet(chance)
    failing = set(chance.sample(range(len(fleet)), chance.randint(1, len(fleet) // 2)))
    return bool(find_suspects([Sample(index in failing, values) for index, values in enumerate(fleet)]))


def share(trial, trials, **options):
    return sum(trial(random.Random(seed), **options) for seed in range(trials)) / trials


if __name__ == "__main__":
    print(f"Planted, clean: {share(planted_ranks_first, 5000):.1%}")
    print(f"Planted, 90% and 2%: {share(planted_ranks_first, 5000, hit_rate=0.9, noise=0.02):.1%}")
    print(f"Planted, 50% and 2%: {share(planted_ranks_first, 5000, hit_rate=0.5, noise=0.02):.1%}")
    print(f"Scattered: {share(scatter_gets_a_suspect, 5000):.2%}")
