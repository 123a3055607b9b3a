"""A link, pools and changes that release 0.1.0 wrote, against the Azure stand-in, come through whole."""

import json
import sqlite3
from contextlib import closing

from cryptography.fernet import Fernet

from tests.upgrade.comparing import assert_kept, stored_rows
from tests.upgrade.save_release import RELEASES
from tests.upgrade.test_data import install

IN_USE = """
import json
from clusters.changes.documents import change_document
from clusters.changes.inventory import find_pool
from clusters.changes.reverting import draft_revert
link = PoolLink.objects.get()
applied, proposed = Change.objects.order_by("pk")
print(json.dumps({
    "link": [link.provider.key, link.sign_in().client_secret],
    "spot": find_pool(link.cluster, "spot").spec.max_count,
    "revert": draft_revert(applied).edit.after.node_labels,
    "moved": proposed.edit.moved_fields(find_pool(link.cluster, "general").spec),
    "exports": [each["format"] for each in change_document(proposed)["exports"]],
}))
"""


def add_rows(server):
    """The release's data folder has no link, so these rows go beside its own."""
    tables = json.loads((RELEASES / "0.1.0-azure.json").read_text())
    key = (server.data_dir / "encryption.key").read_text().strip()
    tables["clusters_azurelink"][0]["sealed_client_secret"] = Fernet(key).encrypt(b"a-secret").decode()
    with closing(sqlite3.connect(server.data_dir / "everynode.sqlite3")) as database, database:
        for table, rows in tables.items():
            database.execute(f"delete from {table}")
            columns, values = ", ".join(rows[0]), ", ".join(f":{name}" for name in rows[0])
            database.executemany(f"insert into {table} ({columns}) values ({values})", rows)


def test_an_azure_link_its_pools_and_its_changes_are_migrated(embedded_server):
    install(embedded_server, RELEASES / "0.1.0.tar.xz")
    add_rows(embedded_server)
    before = stored_rows(embedded_server)
    embedded_server.run("migrate")
    assert_kept(before, stored_rows(embedded_server))
    assert embedded_server.python(IN_USE) == {
        "link": ["aks", "a-secret"],
        "spot": 5,
        "revert": {"team": "web", "old": "1"},
        "moved": [],
        "exports": ["az", "yaml"],
    }
