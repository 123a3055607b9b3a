"""Sends one email to one address."""

import smtplib
import ssl
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.utils.text import Truncator

from dashboard.reports.errors import DeliveryError
from dashboard.reports.plain import one_line

NO_MAIL_SERVER = "No mail server is set. Set EVERYNODE_EMAIL_URL and restart."
_SUBJECT_LENGTH = 200
_FIRST_PERMANENT_CODE = 500


def compose(key: str, subject: str, text: str, html: str) -> EmailMultiAlternatives:
    """`key` is the same on a retry, so that a mail client can drop a message that arrives twice."""
    headers = {
        "Message-ID": f"<{key}@{urlsplit(settings.BASE_URL).hostname}>",
        "Auto-Submitted": "auto-generated",
    }
    # A mail client would decode "=?utf-8?...?=" into any character at all.
    subject = Truncator(one_line(f"[Everynode] {subject}").replace("=?", "= ?")).chars(_SUBJECT_LENGTH)
    message = EmailMultiAlternatives(subject, text, headers=headers)
    message.attach_alternative(html, "text/html")
    return message


def send(message: EmailMultiAlternatives, address: str) -> None:
    if not settings.EMAIL_HOST:
        raise DeliveryError(NO_MAIL_SERVER, permanent=True)
    message.to = [address]
    try:
        message.send()
    except smtplib.SMTPRecipientsRefused as error:
        code, reply = next(iter(error.recipients.values()))
        problem = f"The mail server refused this address: {_reply(code, reply)}"
        raise DeliveryError(problem, permanent=code >= _FIRST_PERMANENT_CODE) from None
    except smtplib.SMTPResponseException as error:
        problem = f"The mail server answered: {_reply(error.smtp_code, error.smtp_error)}"
        # A refused login or sender can be put right; a refused message stays refused.
        is_refused = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= _FIRST_PERMANENT_CODE
        raise DeliveryError(problem, permanent=is_refused) from None
    except ssl.SSLError as error:
        raise DeliveryError(f"TLS with the mail server failed: {error}") from None
    except OSError as error:
        raise DeliveryError(f"The mail server could not be used: {error.strerror or error}") from None


def _reply(code: int, reply: bytes | str) -> str:
    return one_line(f"{code} {reply.decode(errors='replace') if isinstance(reply, bytes) else reply}")
