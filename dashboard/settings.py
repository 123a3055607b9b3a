"""Settings come from environment variables, and none is required. See docs/settings.md."""

import os
import secrets
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from django.http.request import split_domain_port

from dashboard import environment as env

PACKAGE_DIR = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package.
_installed = (PACKAGE_DIR / "templates").is_dir()
ASSETS_DIR = PACKAGE_DIR if _installed else PACKAGE_DIR.parent
DATA_DIR = env.data_folder(
    Path(env.text("XDG_DATA_HOME", "~/.local/share"), "everynode") if _installed else ASSETS_DIR / "data"
)

POLL_SECONDS = env.number("EVERYNODE_POLL_SECONDS", 30, most=86_400)
LEASE_SECONDS = env.number("EVERYNODE_LEASE_SECONDS", 45, most=3_600)
POLL_THREADS = env.number("EVERYNODE_POLL_THREADS", 256, most=1_000)
POLL_WORKERS = env.number("EVERYNODE_POLL_WORKERS", min(os.cpu_count() or 1, 64), most=64)
KEPT_MEGABYTES = env.number("EVERYNODE_KEPT_MEGABYTES", 1_000, most=1_000_000)
WEB_WORKERS = env.number("EVERYNODE_WEB_WORKERS", 2, most=64)
RETENTION_DAYS = env.number("EVERYNODE_RETENTION_DAYS", 90, most=36_500)
BASE_URL = env.site_url("EVERYNODE_BASE_URL", "http://127.0.0.1:8000")
PUSHER_IMAGE = env.text("EVERYNODE_PUSHER_IMAGE")
SQLITE_FILE = DATA_DIR / "everynode.sqlite3"
DATABASES = {"default": env.postgres() or env.sqlite(SQLITE_FILE)}
REDIS_URL = env.url("REDIS_URL", "redis", "rediss")

SECRET_KEY = env.key("EVERYNODE_SECRET_KEY", DATA_DIR / "secret.key", lambda: secrets.token_urlsafe(50))
ENCRYPTION_KEY_FILE = DATA_DIR / "encryption.key"
ENCRYPTION_KEYS = env.encryption_keys(ENCRYPTION_KEY_FILE)

_email = env.email()
EMAIL_HOST = _email.get("EMAIL_HOST") or ""
EMAIL_PORT = _email.get("EMAIL_PORT", 25)
EMAIL_HOST_USER = _email.get("EMAIL_HOST_USER") or ""
EMAIL_HOST_PASSWORD = _email.get("EMAIL_HOST_PASSWORD") or ""
EMAIL_USE_TLS = _email.get("EMAIL_USE_TLS", False)
EMAIL_USE_SSL = _email.get("EMAIL_USE_SSL", False)
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.text("EVERYNODE_EMAIL_FROM", "everynode@localhost")

DEBUG = False
_site = urlsplit(BASE_URL)
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    split_domain_port(_site.netloc)[0],
    *env.split(env.text("EVERYNODE_ALLOWED_HOSTS")),
]
CSRF_TRUSTED_ORIGINS = [BASE_URL]
# The web server speaks plain HTTP, so an https address means that a proxy stands in front.
BEHIND_TLS_PROXY = _site.scheme == "https"
if BEHIND_TLS_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _site.netloc
    # Prometheus usually scrapes from inside the proxy.
    SECURE_REDIRECT_EXEMPT = ["^metrics$"]
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "/"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
    "dashboard.accounts.oidc.Backend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]
AUTH_PASSWORD_VALIDATORS.append({"NAME": "dashboard.accounts.throttling.LiftLockOut"})
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
# Lock out a name only at one address, so that no stranger can lock out a user, nor a user an office.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_ENABLE_ADMIN = False
AXES_LOCKOUT_TEMPLATE = "accounts/locked_out.html"
AXES_CLIENT_IP_CALLABLE = "dashboard.accounts.throttling.client_address"
AXES_WHITELIST_CALLABLE = "dashboard.accounts.throttling.is_single_sign_on"

OIDC_ISSUER = env.url("EVERYNODE_OIDC_ISSUER", "https", "http")
OIDC_RP_CLIENT_ID = env.text("EVERYNODE_OIDC_CLIENT_ID")
OIDC_RP_CLIENT_SECRET = env.text("EVERYNODE_OIDC_CLIENT_SECRET")
OIDC_RP_SCOPES = env.text("EVERYNODE_OIDC_SCOPES", "openid email profile")
OIDC_GROUPS_CLAIM = env.text("EVERYNODE_OIDC_GROUPS_CLAIM", "groups")
OIDC_ROLE_GROUPS = {
    role: env.split(env.text(f"EVERYNODE_OIDC_{role}_GROUPS")) for role in ("ADMIN", "OPERATOR", "VIEWER")
}
OIDC_CLIENT_AUTH = env.choice("EVERYNODE_OIDC_CLIENT_AUTH", "client_secret_basic", "client_secret_post")
OIDC_CLOCK_SKEW_SECONDS = env.number("EVERYNODE_OIDC_CLOCK_SKEW_SECONDS", 120, most=600)
OIDC_USE_PKCE = True
OIDC_TIMEOUT = 10
if OIDC_ISSUER and not (OIDC_RP_CLIENT_ID and OIDC_RP_CLIENT_SECRET and any(OIDC_ROLE_GROUPS.values())):
    raise env.SettingError(
        "EVERYNODE_OIDC_ISSUER also needs EVERYNODE_OIDC_CLIENT_ID, EVERYNODE_OIDC_CLIENT_SECRET and at "
        "least one of EVERYNODE_OIDC_ADMIN_GROUPS, _OPERATOR_GROUPS and _VIEWER_GROUPS."
    )

# Each ticked cluster is a field, and Django allows 1,000. Its limit on a form's size still holds.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

AUDITLOG_STORE_JSON_CHANGES = AUDITLOG_USE_FK_STRING_REPRESENTATION = AUDITLOG_DISABLE_ON_RAW_SAVE = True

INSTALLED_APPS = [
    "dashboard",
    "dashboard.accounts",
    "dashboard.audit",
    "clusters",
    "dashboard.admin_site.Config",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "auditlog",
    "axes",
    "django_htmx",
]
MIDDLEWARE = [
    "dashboard.middleware.healthz",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.middleware.LoginRequired",
    "dashboard.audit.recording.middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "dashboard.viewer.time_zone_middleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "dashboard.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.roles.role_context",
            ]
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
WHITENOISE_USE_FINDERS = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "clusters": {"level": "INFO"},
        "dashboard": {"level": "INFO"},
    },
}

CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, object]
if REDIS_URL:
    CELERY_BROKER_URL = REDIS_URL
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "global_keyprefix": "everynode:",
        "socket_timeout": 10,
        "socket_connect_timeout": 3,
    }
    if REDIS_URL.startswith("rediss:") and "ssl_" not in urlsplit(REDIS_URL).query:
        # Left alone, kombu does not check the server's certificate.
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required"}
else:
    CELERY_BROKER_URL = "localhost"  # Unused, but kombu warns without a host.
    CELERY_BROKER_TRANSPORT = "dashboard.processes.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(DATA_DIR / "broker")}
