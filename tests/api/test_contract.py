"""schemathesis makes requests from the OpenAPI document. None may crash, and answers must fit it."""

import json

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from clusters.changes import workflow
from clusters.models import Cluster, DaemonSet, Finding, Node
from dashboard.api.root import openapi_document
from tests.pools.driving import pool_draft

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
ROWS = {"clusters": Cluster, "daemonsets": DaemonSet, "nodes": Node, "findings": Finding}


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("examples", [10, pytest.param(100, marks=pytest.mark.long)])
def test_no_request_crashes_and_every_answer_fits_the_document(operator_api, story, subtests, examples):
    change = workflow.propose(pool_draft(story, "gpu", remove_taints=["gpu"]), "someone")
    real_ids = {name: model.objects.first().pk for name, model in ROWS.items()} | {"changes": change.pk}
    schema = schemathesis.openapi.from_dict(json.loads(JsonResponse(openapi_document()).content))
    schema.app = get_wsgi_application()
    statuses = set()

    for found in schema.get_all_operations():
        operation = found.ok()
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @settings(max_examples=examples, suppress_health_check=list(HealthCheck))
        @given(st.one_of(modes), st.booleans())
        def call(case, aimed):
            if aimed:
                aim(case, real_ids)
            response = case.call(headers=operator_api.headers | {"Host": "localhost"})
            case.validate_response(response, checks=CHECKS)
            statuses.add(response.status_code)

        with subtests.test(operation.label):
            call()

    assert statuses >= {200, 202, 404, 422}


def aim(case, real_ids):
    """Random IDs and names find nothing, which would leave most of the code untried."""
    if "id" in (case.path_parameters or {}):
        case.path_parameters["id"] = real_ids.get(case.path.split("/")[3], 1)
    if isinstance(case.body, dict) and isinstance(edit := case.body.get("edit"), dict):
        real = {"cluster": "story", "pool": "gpu", "daemonset_id": real_ids["daemonsets"]}
        edit |= {key: real[key] for key in edit.keys() & real}
