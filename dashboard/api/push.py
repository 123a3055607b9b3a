"""Where pushers send. It takes only a push token, which nothing else takes."""

import msgspec
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from clusters.errors import InputError
from clusters.models import PushToken
from clusters.models.push import REQUESTS_PER_WINDOW, UNPACKED_BYTES_PER_WINDOW, WINDOW
from clusters.push import unpacking
from clusters.push.receiving import receive, status_of
from dashboard.api.root import refusal

_NEEDS_TOKEN = "Send a valid push token as “Authorization: Bearer TOKEN”. `create_token --push` makes one."
_TOO_OFTEN = (
    f"A push token may make {REQUESTS_PER_WINDOW} requests a minute, "
    f"of {UNPACKED_BYTES_PER_WINDOW // 10**6} MB in all once unpacked."
)


@login_not_required
@csrf_exempt
def push(request: HttpRequest) -> HttpResponse:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    token = PushToken.find(secret.strip()) if scheme.lower() == "bearer" else None
    if token is None:
        return refusal(401, _NEEDS_TOKEN)
    if request.method not in ("GET", "POST"):
        return _with_header(refusal(405, "This takes GET and POST."), "Allow", "GET, POST")
    if not token.admit():
        return _with_header(refusal(429, _TOO_OFTEN), "Retry-After", str(WINDOW.seconds))
    try:
        outcome = _take(request, token) if request.method == "POST" else ""
    except unpacking.TooLargeError as error:
        return refusal(413, str(error))
    except InputError as error:
        return refusal(422, str(error))
    status = msgspec.json.encode(status_of(token.cluster, outcome))
    return HttpResponse(status, content_type="application/json", headers={"Cache-Control": "no-store"})


def _take(request: HttpRequest, token: PushToken) -> str:
    declared = request.headers.get("Content-Length", "")
    if declared.isdecimal() and int(declared) > unpacking.PACKED_BYTES:
        raise unpacking.TooLargeError(
            f"A message may be {unpacking.PACKED_BYTES // 10**6} MB at most, as sent."
        )
    body = request.read(unpacking.PACKED_BYTES)
    try:
        content = unpacking.unpack(body, request.headers.get("Content-Encoding", "").lower())
    except InputError:
        # The fault may have come to light only at the very end.
        token.charge(unpacking.UNPACKED_BYTES // 10)
        raise
    token.charge(len(content))
    return receive(token.cluster, unpacking.decode(content))


def _with_header(response: HttpResponse, name: str, value: str) -> HttpResponse:
    response[name] = value
    return response
