"""An installation of Everynode in a scratch folder, run as real processes."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil
import psycopg
import requests
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from tests.tools import eventually, free_port

ROOT = Path(__file__).parents[2]
PASSWORD = "correct-horse-battery"
_OWN_SETTINGS = ("EVERYNODE_", "DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE")


class Server:
    """Change `env` before starting anything. `close` ends every process."""

    def __init__(self, folder, **env):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = self.folder / "data"
        self.bind = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.bind}"
        self.command = [sys.executable, str(ROOT / "manage.py")]
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_OWN_SETTINGS)}
        self.env |= {"EVERYNODE_DATA_DIR": str(self.data_dir), "EVERYNODE_WEB_WORKERS": "1", **env}
        self.processes = []
        self._log = self.folder / "output.log"
        self._log.touch()

    @property
    def log(self):
        """All that the background processes have printed."""
        return self._log.read_text()

    def run(self, *arguments, check=True, **options):
        """Runs `everynode ARGUMENTS` to its end."""
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=300, **options
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def refusal(self, *arguments):
        """The message of a command that must exit 2, with no result and no traceback."""
        done = self.run(*arguments, check=False)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stderr

    def python(self, code):
        """Runs code with every model imported, and returns what it prints as JSON, if anything."""
        printed = self.run("shell", "--verbosity=0", "--command", code).stdout
        return json.loads(printed) if printed.strip() else None

    def sql(self, query):
        """The rows of a query. Far cheaper than `python`, so this is the one to wait on."""
        if url := self.env.get("DATABASE_URL"):
            with psycopg.connect(url) as connection:
                return connection.execute(query).fetchall()
        with (
            closing(sqlite3.connect(self.data_dir / "everynode.sqlite3", timeout=60)) as connection,
            connection,
        ):
            return connection.execute(query).fetchall()

    def spawn(self, *arguments):
        """Starts `everynode ARGUMENTS` in the background, as in `spawn("worker", "polls")`."""
        with self._log.open("a") as log:
            process = subprocess.Popen(
                [*self.command, *arguments],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def start(self, command="serve"):
        """Starts `serve`, or only `web`, and returns the process once pages are served."""
        greetings = self.log.count("is running at")
        process = self.spawn(command, "--bind", self.bind)

        def ready():
            assert process.poll() is None, self.log
            return (command != "serve" or self.log.count("is running at") > greetings) and self.is_up()

        eventually(ready, timeout=180)
        return process

    def is_up(self):
        try:
            return requests.get(f"{self.url}/healthz", timeout=30).ok
        except requests.RequestException:
            return False

    def is_ready(self):
        """Unlike `is_up`, this needs the database."""
        return requests.get(f"{self.url}/login/", timeout=60).ok

    @property
    def setup_link(self):
        return re.findall(r"http\S+/setup/\S+", self.log)[-1]

    def add_user(self, name, role="admin"):
        """Adds a user whose password is PASSWORD, and gives an API token of theirs."""
        # A full hash takes longer than starting Python. The first login replaces this one.
        hashed = PBKDF2PasswordHasher().encode(PASSWORD, salt="tests", iterations=1)
        return self.python(
            "import json\n"
            "from dashboard.roles import Role, set_role\n"
            f"user = User.objects.create(username={name!r}, password={hashed!r})\n"
            f"set_role(user, Role.{role.upper()})\n"
            "print(json.dumps(ApiToken.issue(user, 'first')))"
        )

    def login(self, name):
        """A `requests` session, logged in through the real form."""
        session = requests.Session()
        response = submit(session, f"{self.url}/login/", username=name, password=PASSWORD)
        assert response.status_code == 302, response.text
        return session

    def api(self, token, path, method="GET", **options):
        """The JSON of a request that must succeed."""
        headers = {"Authorization": f"Bearer {token}"}
        response = requests.request(
            method, f"{self.url}/api/v1{path}", headers=headers, timeout=60, **options
        )
        assert response.ok, response.text
        return response.json()

    def close(self):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def submit(session, url, /, **fields):
    """Opens a page and posts its form, without following the redirect."""
    page = session.get(url, timeout=60)
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
    return session.post(url, {"csrfmiddlewaretoken": token, **fields}, allow_redirects=False, timeout=60)


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def child(serve, command):
    """The running child of `serve` whose command starts so, such as "worker polls", or None."""
    for each in psutil.Process(serve.pid).children():
        with suppress(psutil.Error):
            if " ".join(each.cmdline()[2:]).startswith(command):
                return each
    return None


def have_ended(processes):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))
