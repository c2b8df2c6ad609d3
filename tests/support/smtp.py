"""A real SMTP server on loopback that records the mails of a small site."""

import asyncio
import contextlib
import email
import email.policy
import socket
import threading

from aiosmtpd.controller import Controller
from support.dashboard import populate_site


class RecordingSmtpHandler:
    def __init__(self):
        self.messages = []
        self.rejected_addresses = set()
        self.scripted_replies = {}  # By command: a reply, or None to accept, for each use.
        self.acknowledgement_delays = []
        self.hold_after_count = None  # After this many messages, the next MAIL gets no reply.
        self.is_holding = threading.Event()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.config = (
            f'mail.smtp_url = "smtp://127.0.0.1:{self.port}"\n'
            'mail.from = "hpc@example.test"\nmail.domain = "example.test"\n'
        )

    def pop_reply(self, command):
        replies = self.scripted_replies.get(command)
        return replies.pop(0) if replies else None

    async def handle_MAIL(self, server, session, envelope, address, options):
        if len(self.messages) == self.hold_after_count:
            self.is_holding.set()
            await asyncio.Event().wait()
        if reply := self.pop_reply("MAIL"):
            return reply
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if reply := self.pop_reply("RCPT"):
            return reply
        if address in self.rejected_addresses:
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if reply := self.pop_reply("DATA"):
            return reply
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        assert envelope.rcpt_tos == [message["To"]]
        self.messages.append(message)
        if self.acknowledgement_delays:
            await asyncio.sleep(self.acknowledgement_delays.pop())
        return "250 OK"

    def get_recipients(self):
        return sorted(message["To"].split("@")[0] for message in self.messages)

    def get_body(self, login):
        [message] = [message for message in self.messages if message["To"].startswith(f"{login}@")]
        return message.get_content()


@contextlib.contextmanager
def run_smtp_server(jobfit, **options):
    handler = RecordingSmtpHandler()
    server = Controller(
        handler, "127.0.0.1", handler.port, ready_timeout=60, server_hostname="test", **options
    )
    server.start()
    try:
        populate_site(jobfit, extra_config=handler.config)
        yield handler
    finally:
        server.stop()
