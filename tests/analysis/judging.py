"""Short ways to ask the analysis about a hand-made Observation."""

from clusters.analysis.assessment import assess
from clusters.analysis.policy import Policy
from clusters.analysis.verdicts import Memory


def verdict(observation, **options):
    """Of the first DaemonSet."""
    return assess(observation, **options).daemonsets[0]


def states(observation):
    return {name: node.state for name, node in verdict(observation).nodes.items()}


def findings(observation, **policy):
    return {finding.code: finding for finding in assess(observation, Policy(**policy)).findings}


def in_turn(observations, **policy):
    """Assesses each with the memory of the one before, as polling does."""
    memory, previous = Memory(), None
    for observation in observations:
        assessment = assess(observation, Policy(**policy), memory, previous)
        memory, previous = assessment.memory, observation
        yield assessment


def last(observations, **policy):
    return list(in_turn(observations, **policy))[-1]
