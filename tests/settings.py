import atexit
import os
import shutil
import tempfile

_scratch = tempfile.mkdtemp(prefix="everynode-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
# Of the caller's settings, the tests follow only DATABASE_URL and REDIS_URL.
for _name in [name for name in os.environ if name.startswith("EVERYNODE_") and name != "EVERYNODE_TOOLS_DIR"]:
    del os.environ[_name]
os.environ["EVERYNODE_DATA_DIR"] = _scratch
# No test may read the real kubeconfig.
os.environ["KUBECONFIG"] = os.path.join(_scratch, "no-kubeconfig")

from dashboard.settings import *  # noqa: E402, F403
from dashboard.settings import CELERY_BROKER_TRANSPORT_OPTIONS, DATABASES  # noqa: E402

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Keeps the tests' messages from any real worker on the same Redis.
CELERY_BROKER_TRANSPORT_OPTIONS["global_keyprefix"] = "everynode-tests:"
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # In memory, SQLite locks whole tables between threads, unlike the real thing.
    DATABASES["default"]["TEST"] = {"NAME": os.path.join(_scratch, "tests.sqlite3")}
elif "TEST_DATABASE_TEMPLATE" in os.environ:
    # `make test-postgres` names a migrated database, which each worker copies.
    DATABASES["default"]["TEST"] = {"TEMPLATE": os.environ["TEST_DATABASE_TEMPLATE"]}
