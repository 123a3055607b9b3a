"""What runtimes, registries and admission say, in their own long ways."""

import pytest
from msgspec import convert

from clusters.analysis.causes.pulls import classify
from clusters.analysis.causes.quoting import unwrapped
from clusters.kube import reduce, wire
from tests.causes.dumping import Container
from tests.causes.test_closing import only_cause

NO_PROGRAM = 'exec: "helper": executable file not found in $PATH'


@pytest.mark.parametrize(
    "message",
    [
        f"some new layer: OCI runtime create failed: runc create failed: {NO_PROGRAM}: unknown",
        r'container_linux.go:345: starting container process caused "process_linux.go:430: container init '
        r'caused \"exec: \\\"helper\\\": executable file not found in $PATH\"": unknown',
    ],
)
def test_only_the_innermost_error_is_kept(message):
    assert unwrapped(message) == NO_PROGRAM


@pytest.mark.parametrize(
    ("before", "fix"),
    [
        ("failed to create containerd container: get helper version", "the container runtime that needs it"),
        ("OCI runtime create failed: unable to start container process", "Correct the container's command"),
        ("Error: failed to start container agent: Error response from daemon", "Correct the container's"),
    ],
)
def test_a_program_that_the_node_lacks_is_told_from_one_that_the_image_lacks(tmp_path, before, fix):
    container = Container(waiting=("CreateContainerError", f"{before}: {NO_PROGRAM}"))
    assert fix in only_cause(tmp_path, container).fix


def test_a_damaged_layer_is_not_put_down_to_the_image_s_name():
    failure, _ = classify('failed commit on ref "layer-1": failed size validation: 10 != 20')
    assert failure.why == "a layer arrives damaged"


def test_openshift_s_refusal_keeps_its_reasons():
    unusable = ['provider "other": Forbidden: not usable by user or serviceaccount'] * 12
    reason = "hostPath volumes are not allowed to be used"
    message = f"unable to validate: [{', '.join([*unusable, reason, *unusable])}]"
    source = {"metadata": {}, "type": "Warning", "involvedObject": {"kind": "DaemonSet"}, "message": message}
    assert reduce.event(convert(source, wire.Event), "v1").message == f"unable to validate: [{reason}]"
