from clusters.models import Cluster

TAINTING = {"kind": "edit_pool", "cluster": "story", "pool": "pool-0", "add_taints": ["a=b:NoExecute"]}


def test_pools_are_listed_and_read(api, story):
    assert [pool["name"] for pool in api.items("/pools")] == ["general", "gpu", "pool-0", "pool-1", "pool-2"]
    assert api.get(f"/clusters/{story.pk}/pools/gpu")["name"] == "gpu"
    assert "no pool" in api.get(f"/clusters/{story.pk}/pools/absent", 404)["detail"]


def test_a_viewer_may_preview_but_not_propose(api, story):
    preview = api.post("/previews", edit=TAINTING)
    assert all(each["stops"] for each in preview["daemonsets"])
    assert len(preview["daemonsets"]) == 3
    api.post("/changes", 403, edit=TAINTING)


def test_a_change_is_proposed_confirmed_and_cancelled(operator_api, story):
    change = operator_api.post("/changes", 201, edit=TAINTING, reason="Drain it")
    path = f"/changes/{change['id']}"
    assert "read-only" in operator_api.post(f"{path}/apply", 422)["detail"]
    Cluster.objects.update(allow_changes=True)
    assert "Type pool-0" in operator_api.post(f"{path}/apply", 422)["detail"]
    assert "you proposed it" in operator_api.post(f"{path}/approve", 422)["detail"]
    assert operator_api.post(f"{path}/apply?confirmation=pool-0", 202)["status"] == "queued"
    assert operator_api.post(f"{path}/cancel")["status"] == "cancelled"
    assert "was applied" in operator_api.post(f"{path}/revert", 422)["detail"]
    assert [each["reason"] for each in operator_api.items("/changes", status="cancelled")] == ["Drain it"]


def test_daemonset_edits(operator_api, story):
    logs = {"daemonset_id": story.daemonsets.get(name="logs").pk}
    tolerating = {"kind": "set_tolerations", "tolerations": [{"key": "gpu", "operator": "Exists"}]}
    [effect] = operator_api.post("/previews", edit=logs | tolerating)["daemonsets"]
    assert effect["starts"] == ["gpu-0", "gpu-1"]
    for kind in ("restart", "roll_back"):
        assert operator_api.post("/changes", 201, edit=logs | {"kind": kind})["status"] == "proposed"


def test_a_misspelt_key_or_a_broken_rule_is_refused(operator_api, story):
    for wrong, cause in (({"add_taint": []}, "add_taint"), ({"fields": {"count": 9}}, "Count: Cannot be")):
        assert cause in operator_api.post("/changes", 422, edit=TAINTING | wrong)["detail"]
