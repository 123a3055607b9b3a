"""Behind a real nginx, configured by deploy/nginx.conf."""

import socket

import pytest
import requests
import trustme

from tests.processes.server import PASSWORD, ROOT, submit
from tests.processes.services import NOT_ROOT, Service
from tests.tools import program


class Nginx(Service):
    user = NOT_ROOT

    def __init__(self, upstream="", other_name="127.0.0.1"):
        super().__init__()
        self.upstream, self.other_name = upstream, other_name
        self.url = f"https://localhost:{self.port}"

    def prepare(self):
        authority = trustme.CA()
        self.ca_file = self.folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        certificate = authority.issue_cert("localhost", self.other_name)
        certificate.cert_chain_pems[0].write_to_path(self.folder / "everynode.pem")
        certificate.private_key_pem.write_to_path(self.folder / "everynode.key")
        site = (ROOT / "deploy/nginx.conf").read_text().replace("/etc/ssl", str(self.folder))
        site = site.replace("443", f"127.0.0.1:{self.port}").replace("127.0.0.1:8000", self.upstream)
        kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        scratch = "".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds)
        (self.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {self.folder}/pid; events {{}}\n"
            f"http {{ access_log off; {scratch}\n{site}}}"
        )

    def command(self):
        return [program("nginx"), "-e", "stderr", "-c", self.folder / "nginx.conf"]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def proxy(migrated_server):
    with Nginx(migrated_server.bind) as nginx:
        migrated_server.env["EVERYNODE_BASE_URL"] = nginx.url
        yield nginx


def test_check_deploy_is_clean_with_only_the_address_set(embedded_server):
    strictly = ["check", "--deploy", "--fail-level=WARNING"]
    assert "SECURE_SSL_REDIRECT" in embedded_server.run(*strictly, check=False).stderr
    embedded_server.env["EVERYNODE_BASE_URL"] = "https://everynode.example.com"
    assert "no issues (0 silenced)" in embedded_server.run(*strictly).stdout


def test_people_log_in_through_the_proxy(migrated_server, proxy):
    migrated_server.add_user("ana")
    migrated_server.start("web")
    browser = requests.Session()
    browser.trust_env, browser.verify = False, str(proxy.ca_file)
    browser.headers["Origin"] = proxy.url

    submit(browser, f"{proxy.url}/login/", username="ana", password="wrong")
    assert migrated_server.sql("SELECT ip_address FROM axes_accessattempt") == [("127.0.0.1",)]
    assert submit(browser, f"{proxy.url}/login/", username="ana", password=PASSWORD).status_code == 302
    page = browser.get(f"{proxy.url}/admin/", allow_redirects=False)
    assert page.status_code == 200
    assert "max-age=31536000" in page.headers["Strict-Transport-Security"]
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert {cookie.name for cookie in browser.cookies if cookie.secure} == {"sessionid", "csrftoken"}
    assert browser.get(f"{proxy.url}/static/css/base.css").ok

    plain = requests.get(f"{migrated_server.url}/login/", allow_redirects=False)
    assert plain.headers["Location"] == f"{proxy.url}/login/"
    browser.headers["Origin"] = "https://elsewhere.example"
    assert submit(browser, f"{proxy.url}/password/").status_code == 403
