import atexit
import os
import shutil
import tempfile

from cryptography.fernet import Fernet

_scratch = tempfile.mkdtemp(prefix="everynode-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
os.environ["EVERYNODE_DATA_DIR"] = _scratch
os.environ["EVERYNODE_SECRET_KEY"] = "tests"
os.environ["EVERYNODE_ENCRYPTION_KEYS"] = Fernet.generate_key().decode()
# No test may read the real kubeconfig.
os.environ["KUBECONFIG"] = os.path.join(_scratch, "no-kubeconfig")

from dashboard.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
