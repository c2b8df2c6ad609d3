"""The mail digest, against a real SMTP server on loopback."""

import os
import pwd
import ssl

import pytest
from support.accounting import format_job, ingest_jobs
from support.certificate import create_certificate
from support.dashboard import configure_site
from support.smtp import run_smtp_server

DIGEST_COMMAND = ["digest", "--since", "2026-01-01"]
ALL_RECIPIENTS = ["ann", "bob", "cy", "dee", "fay", "max"]


@pytest.fixture
def smtp(jobfit):
    with run_smtp_server(jobfit) as handler:
        yield handler


def test_starttls_is_used_but_password_requires_a_trusted_certificate(jobfit):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*create_certificate(jobfit.directory))
    with run_smtp_server(jobfit, tls_context=context, require_starttls=True) as smtp:
        configure_site(jobfit, smtp.config + 'mail.password_file = "secret"')
        assert "certificate" in jobfit(*DIGEST_COMMAND, "--send", expected_status=1).stderr
        assert smtp.messages == []
        configure_site(jobfit, smtp.config)
        jobfit(*DIGEST_COMMAND, "--send")
        assert smtp.get_recipients() == ALL_RECIPIENTS


def test_failed_optional_handshake_falls_back_to_plain_text(jobfit):
    context_without_certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with run_smtp_server(jobfit, tls_context=context_without_certificate) as smtp:
        jobfit(*DIGEST_COMMAND, "--send")
        assert smtp.get_recipients() == ALL_RECIPIENTS


@pytest.mark.parametrize(
    ("command", "reply"),
    [("MAIL", "421 too many messages"), ("RCPT", "450 greylisted"), ("DATA", "451 try again")],
)
def test_transient_reply_is_retried(jobfit, smtp, command, reply):
    smtp.scripted_replies[command] = [None, None, reply]
    jobfit(*DIGEST_COMMAND, "--send")
    assert smtp.get_recipients() == ALL_RECIPIENTS


def test_rejected_message_is_not_retried_and_does_not_block_others(jobfit, smtp):
    smtp.scripted_replies["DATA"] = ["554 rejected"]
    assert "cannot send to" in jobfit(*DIGEST_COMMAND, "--send", expected_status=1).stderr
    assert len(smtp.messages) == len(ALL_RECIPIENTS) - 1


def test_acknowledgement_may_take_over_a_minute(jobfit, smtp):
    smtp.acknowledgement_delays = [62]
    jobfit(*DIGEST_COMMAND, "--send")
    assert smtp.get_recipients() == ALL_RECIPIENTS


def test_digest_only_previews_without_send(jobfit, smtp):
    preview = jobfit(*DIGEST_COMMAND).stdout
    assert smtp.messages == []
    jobfit(*DIGEST_COMMAND, "--send")
    assert smtp.get_recipients() == ALL_RECIPIENTS
    assert smtp.get_body("cy").replace("\r\n", "\n") in preview


def test_mail_contains_only_recipients_jobs_and_directives(jobfit, smtp):
    jobfit(*DIGEST_COMMAND, "--send")
    user_body, manager_body = smtp.get_body("cy"), smtp.get_body("max")
    assert jobfit.run_json("why", 3900)[0]["advice"]["directive"] in user_body
    assert "cy-épique" in user_body
    assert "your jobs reserved 1,292 GiB-hours" in user_body
    assert "jobs in Science reserved" in manager_body and "bob-work of bob:" in manager_body
    assert all(" since 2026-01-01" in message["Subject"] for message in smtp.messages)
    assert "cy-work: 20 runs asked for 64" in user_body
    assert {user for user in ALL_RECIPIENTS if f"{user}-work" in user_body} == {"cy"}
    assert {user for user in ALL_RECIPIENTS if f"{user}-work" in manager_body} == {"ann", "bob"}


def test_mail_is_not_repeated_within_quiet_days(jobfit, smtp):
    for process in [jobfit.start_process(*DIGEST_COMMAND, "--send") for _ in range(2)]:
        assert process.wait() == 0
    assert smtp.get_recipients() == ALL_RECIPIENTS
    configure_site(jobfit, smtp.config + "mail.quiet_days = 0")
    jobfit(*DIGEST_COMMAND, "--send")
    assert smtp.get_recipients() == sorted(ALL_RECIPIENTS * 2)


@pytest.mark.parametrize(
    ("extra_config", "expected_recipients"),
    [
        ("mail.least_waste_gib_hours = 2000", ["cy", "max"]),
        ("mail.least_waste_share = 0.99\nmail.least_kills = 4", []),
        ('mail.opt_out = ["ann", "bob", "cy", "max"]', ["dee", "fay"]),
    ],
)
def test_thresholds_and_site_opt_outs_select_recipients(
    jobfit, smtp, extra_config, expected_recipients
):
    configure_site(jobfit, smtp.config + extra_config)
    jobfit(*DIGEST_COMMAND, "--send")
    assert smtp.get_recipients() == expected_recipients


def test_user_can_opt_out_and_in(jobfit, smtp):
    current_user = pwd.getpwuid(os.getuid()).pw_name
    ingest_jobs(jobfit, format_job(1, user=current_user, request="2000G"))
    jobfit("digest", "--opt-out")
    jobfit("ingest")
    assert f"To: {current_user}@" not in jobfit(*DIGEST_COMMAND).stdout
    jobfit("digest", "--opt-in")
    assert f"To: {current_user}@" in jobfit(*DIGEST_COMMAND).stdout


def test_erased_user_is_removed_from_digest_log(jobfit, smtp):
    jobfit(*DIGEST_COMMAND, "--send")
    jobfit("store", "erase", "ann")
    assert "ann" not in (jobfit.store / "history/digests").read_text()
    jobfit(*DIGEST_COMMAND, "--send")
    assert smtp.get_recipients() == ALL_RECIPIENTS


def test_failed_recipient_does_not_block_others_and_is_retried(jobfit, smtp):
    smtp.rejected_addresses = {"bob@example.test"}
    ingest_jobs(jobfit, format_job(1, user="a, b", request="2000G"))
    errors = jobfit(*DIGEST_COMMAND, "--send", expected_status=1).stderr
    assert "bob@example.test" in errors
    assert "a, b@example.test is not a mail address" in errors
    smtp.rejected_addresses = set()
    jobfit(*DIGEST_COMMAND, "--send", expected_status=1)
    assert smtp.get_recipients() == ALL_RECIPIENTS


def test_password_is_never_sent_without_tls(jobfit, smtp):
    configure_site(jobfit, smtp.config + 'mail.password_file = "secret"')
    assert "STARTTLS" in jobfit(*DIGEST_COMMAND, "--send", expected_status=1).stderr
    assert smtp.messages == []


def test_site_template_overrides_default(jobfit, smtp):
    subject = "Grüße aus dem Rechenzentrum für {{ login }}"
    body = jobfit("digest", "--template").stdout.split("\n", 1)[1] + ".\n" + "é" * 600
    template = jobfit.directory / "mail.txt"
    template.write_text(f"\ufeffSubject: {subject}\n{body}", newline="\r\n")
    configure_site(jobfit, smtp.config + 'mail.template = "mail.txt"')
    jobfit(*DIGEST_COMMAND, "--send")
    assert smtp.messages[-1]["Subject"] == "Grüße aus dem Rechenzentrum für max"
    assert smtp.get_body("max").endswith("\r\n.\r\n" + "é" * 600 + "\r\n")

    template.write_text("Subject: x\n{{ misspelt }}")
    configure_site(jobfit, smtp.config + 'mail.template = "mail.txt"\nmail.quiet_days = 0')
    assert "misspelt" in jobfit(*DIGEST_COMMAND, expected_status=1).stderr
