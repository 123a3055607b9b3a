"""Each incident is written as a dump, and its summary must name the cause and no other."""

import re

import pytest

from clusters.analysis.assessment import assess
from clusters.kube.dump import read_dump
from tests.causes import invented_elsewhere, more_reports, reports
from tests.causes.dumping import write

INCIDENTS = reports.INCIDENTS | more_reports.INCIDENTS | invented_elsewhere.INCIDENTS


@pytest.mark.parametrize("name", INCIDENTS)
def test_the_summary_names_the_cause(name, tmp_path):
    incident = INCIDENTS[name]
    write(incident, tmp_path)

    [verdict] = assess(read_dump([tmp_path])).daemonsets

    [cause] = verdict.causes
    assert len(cause.nodes) == incident.failing
    assert cause.sentence in verdict.summary
    assert len(verdict.summary) <= 300
    assert [each for each in incident.needs if not re.search(each, verdict.summary, re.I)] == []
    assert [each for each in incident.never if re.search(each, verdict.summary + cause.fix, re.I)] == []
    assert incident.fix in cause.fix
