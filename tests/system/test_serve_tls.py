"""The dashboard's server over TLS."""

import contextlib
import http.client
import ssl

import pytest
from support.certificate import create_certificate
from support.dashboard import PROXY_SECRET, configure_site, populate_site, run_server

PROXY_CONFIG = 'serve.proxy_secret_file = "secret"\n'


def test_proxy_is_served_over_tls_only(jobfit):
    certificate, key = create_certificate(jobfit.directory)
    tls_config = f'serve.certificate_file = "{certificate}"\nserve.key_file = "{key}"'
    populate_site(jobfit, extra_config=PROXY_CONFIG + tls_config)
    context = ssl.create_default_context(cafile=certificate)
    with run_server(jobfit) as server:
        assert server.url.startswith("https://")
        with pytest.raises((OSError, http.client.HTTPException)):
            server.send_request("/")
        connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=context)
        with contextlib.closing(connection):
            for target, secret, expected_status, expected_text in [
                ("/", PROXY_SECRET, 200, "</html>"),
                ("/api/actions", PROXY_SECRET, 200, "[]"),
                ("/api/actions", "wrong", 403, "proxy"),
            ]:
                headers = {"X-Jobfit-Proxy-Secret": secret, "X-Remote-User": "ann"}
                connection.request("GET", target, headers=headers)
                response = connection.getresponse()
                assert response.status == expected_status
                assert expected_text in response.read().decode()


@pytest.mark.parametrize(
    ("settings", "expected_error"),
    [
        ('serve.address = "192.0.2.1"', "needs TLS"),
        ('serve.key_file = "key.pem"', "needs serve.certificate_file"),
        ('serve.certificate_file = "absent.pem"', "absent.pem: No such file"),
        ('serve.certificate_file = "certificate.pem"', "cannot load the key"),
    ],
)
def test_invalid_tls_settings_are_rejected(jobfit, settings, expected_error):
    create_certificate(jobfit.directory)
    populate_site(jobfit)
    configure_site(jobfit, PROXY_CONFIG + settings)
    assert expected_error in jobfit("serve", "--port", 0, expected_status=1, timeout=30).stderr
