"""Kubernetes versions, read by their leading numbers: vendors add any suffix they like."""

import re

from clusters.analysis.wording import count

_LEADING_NUMBERS = re.compile(r"\s*v?([0-9]{1,9}(?:\.[0-9]{1,9}){0,9})")
# Kubelets older than this may be two minor versions behind; newer ones, three.
_WIDER_SKEW_FROM = 25


def leading_numbers(version: str) -> tuple[int, ...]:
    """Empty when the version is unreadable."""
    found = _LEADING_NUMBERS.match(version)
    return tuple(int(part) for part in found[1].split(".")) if found else ()


def skew_problem(kubelet: str, server: str) -> str:
    """How the kubelet breaks the skew policy, or "" if it does not or either version is unreadable."""
    own, servers = leading_numbers(kubelet)[:2], leading_numbers(server)[:2]
    if len(own) < 2 or len(servers) < 2:
        return ""
    if own > servers:
        return (
            f"Kubelet {kubelet} is newer than the API server ({server}), which the skew policy never allows."
        )
    behind, allowed = servers[1] - own[1], 3 if own[1] >= _WIDER_SKEW_FROM else 2
    if own[0] == servers[0] and behind > allowed:
        return (
            f"Kubelet {kubelet} is {count(behind, 'minor version')} behind the API server ({server}); "
            f"the skew policy allows {allowed}."
        )
    return ""
