"""Reads settings from the environment. A message names the variable, and never repeats a secret."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from cryptography.fernet import Fernet

# SQLite's write-ahead log is cut back to this after a large write.
_LOG_BYTES = 2**23


class SettingError(Exception):
    """Not an ImproperlyConfigured, which Django's command line would swallow or print as a traceback."""


def text(name: str, default: str = "") -> str:
    """The variable's value, or the content of the file that NAME_FILE points to."""
    if path := os.environ.get(f"{name}_FILE"):
        return _read(Path(path), f"{name}_FILE") or default
    return os.environ.get(name, "").strip() or default


def _read(path: Path, setting: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise SettingError(f"{setting}: cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingError(f"{setting}: {path} is not UTF-8 text. Save it as UTF-8.") from None


def split(value: str) -> list[str]:
    return [item.strip() for item in value.replace("\n", ",").split(",") if item.strip()]


def number(name: str, default: int, most: int) -> int:
    value = text(name, str(default))
    with suppress(ValueError):
        if 1 <= int(value) <= most:
            return int(value)
    raise SettingError(f"{name} must be a whole number from 1 to {most}, not “{value}”.")


def choice(name: str, *allowed: str) -> str:
    value = text(name)
    if value and value not in allowed:
        raise SettingError(f"{name} must be {' or '.join(allowed)}, not “{value}”.")
    return value


def url(name: str, *schemes: str, default: str = "") -> str:
    value = text(name, default)
    if not value:
        return ""
    with suppress(ValueError):
        parts = urlsplit(value)
        if parts.scheme in schemes and parts.port != 0 and value.startswith(f"{parts.scheme}://"):
            return value
    starts = " or ".join(f"{scheme}://" for scheme in schemes)
    raise SettingError(f"{name} must be a URL that starts with {starts}. Percent-encode any password in it.")


def site_url(name: str, default: str) -> str:
    value = url(name, "http", "https", default=default).rstrip("/")
    parts = urlsplit(value)
    if not parts.hostname or value != f"{parts.scheme}://{parts.netloc}":
        raise SettingError(f"{name} must be a host with no path, such as https://everynode.example.com.")
    return value


def data_folder(default: Path) -> Path:
    folder = Path(text("EVERYNODE_DATA_DIR", str(default))).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SettingError(f"EVERYNODE_DATA_DIR: cannot create {folder}: {error.strerror}.") from None
    return folder


def key(name: str, path: Path, generate: Callable[[], str]) -> str:
    """The key from the environment; else the one in the data folder, which is made on first use."""
    if given := text(name):
        return given
    if not path.exists():
        try:
            write_key_file(path, generate(), replace=False)
        except OSError as error:
            raise SettingError(f"{name} is not set, and {path} cannot be made: {error.strerror}.") from None
    if stored := _read(path, name):
        return stored
    raise SettingError(f"{path} is empty. Restore it from a backup, or delete it to get a new key.")


def write_key_file(path: Path, content: str, *, replace: bool) -> None:
    """The file appears whole or not at all, so processes that start together agree on one key."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
            print(content, file=draft, flush=True)
            os.fsync(draft.fileno())
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(draft.name, path)


def new_encryption_key() -> str:
    return Fernet.generate_key().decode()


def encryption_keys(path: Path) -> list[str]:
    keys = split(key("EVERYNODE_ENCRYPTION_KEYS", path, new_encryption_key))
    with suppress(ValueError):
        if [Fernet(each) for each in keys]:
            return keys
    raise SettingError(
        f"Each key in EVERYNODE_ENCRYPTION_KEYS (or else {path}) must be 32 bytes in base64, "
        "as made by `openssl rand -base64 32`."
    )


def postgres() -> dict[str, Any]:
    address = url("DATABASE_URL", "postgresql", "postgres")
    if not address:
        return {}
    config: dict[str, Any] = environ.Env.db_url_config(address)
    if not config["NAME"]:
        raise SettingError("DATABASE_URL must end with the database's name.")
    return config | {"OPTIONS": {"connect_timeout": 10, **config.get("OPTIONS", {})}}


def sqlite(file: Path) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": file,
        # Readers never wait under WAL. Writers that lock at once wait their turn instead of failing.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": (
                f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit={_LOG_BYTES}"
            ),
        },
    }


def email() -> dict[str, Any]:
    address = url("EVERYNODE_EMAIL_URL", "smtp", "smtp+tls", "smtp+ssl")
    if not address:
        return {}
    config: dict[str, Any] = environ.Env.email_url_config(address)
    usual_port = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}[urlsplit(address).scheme]
    return config | {"EMAIL_PORT": config["EMAIL_PORT"] or usual_port}
