"""A real Trino on loopback, with TLS and password authentication."""

import hashlib
import json
import os
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
from support.polling import wait_until
from support.program import ROOT

USER, PASSWORD = "reporter", "open sesame"


def find_free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


def write_configuration(directory, tool_prefix, http_port, https_port):
    openssl_arguments = (
        "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out certificate.pem"
    )
    openssl_arguments += " -subj /CN=trino -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [tool_prefix / "bin/openssl", *openssl_arguments.split()], cwd=directory, check=True
    )
    salt = os.urandom(16)
    digest = hashlib.pbkdf2_hmac("sha1", PASSWORD.encode(), salt, 1000)
    files = {
        "password": PASSWORD + "\n",
        "passwords": f"{USER}:1000:{salt.hex()}:{digest.hex()}\n",
        "server.pem": "".join(
            (directory / pem_name).read_text() for pem_name in ("key.pem", "certificate.pem")
        ),
        "etc/config.properties": f"""
            node.environment=test
            node.bind-ip=127.0.0.1
            node.internal-address=127.0.0.1
            plugin.dir={directory}/plugin
            discovery.uri=http://127.0.0.1:{http_port}
            internal-communication.shared-secret={os.urandom(32).hex()}
            http-server.log.enabled=false
            http-server.http.port={http_port}
            http-server.https.enabled=true
            http-server.https.port={https_port}
            http-server.https.keystore.path={directory}/server.pem
            http-server.authentication.type=PASSWORD""",
        "etc/password-authenticator.properties": f"""
            password-authenticator.name=file
            file.password-file={directory}/passwords""",
        "etc/catalog/hive.properties": f"""
            connector.name=hive
            hive.metastore=file
            hive.metastore.catalog.dir=file://{directory}/metastore
            hive.security=allow-all""",
    }
    for name in ("etc/catalog", "plugin"):
        (directory / name).mkdir(parents=True)
    for name, text in files.items():
        (directory / name).write_text(text)
    for plugin in ("hive", "password-authenticators"):
        (directory / "plugin" / plugin).symlink_to(tool_prefix / "opt/trino-server/plugin" / plugin)


def has_started(port):
    try:
        proxyless_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        response = proxyless_opener.open(f"http://127.0.0.1:{port}/v1/info", timeout=10)
        return not json.load(response)["starting"]
    except OSError:
        return False


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    """Start Trino, and yield the `trino.*` settings that connect to it."""
    tool_prefix = Path(subprocess.check_output([ROOT / "dev", "tool", "trino"], text=True).strip())
    directory = tmp_path_factory.mktemp("trino")
    http_port, https_port = find_free_ports(2)
    write_configuration(directory, tool_prefix, http_port, https_port)
    command = [tool_prefix / "bin/java", "-Xmx2G", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    command += ["-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"]
    command += ["-cp", f"{tool_prefix}/opt/trino-server/lib/*", "io.trino.server.TrinoServer"]
    with (directory / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log)
    try:
        wait_until(lambda: server.poll() is not None or has_started(http_port), timeout_seconds=400)
        assert server.poll() is None, (directory / "log").read_text()[-3000:]
        yield {
            "url": f"https://127.0.0.1:{https_port}",
            "user": USER,
            "password_file": directory / "password",
            "ca_file": directory / "certificate.pem",
        }
    finally:
        server.kill()
        server.wait()
