from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme


def redirect_back(path: str, otherwise: str, *args: object) -> HttpResponse:
    """To the page that the person came from, if that is on this site."""
    is_ours = path.startswith("/") and url_has_allowed_host_and_scheme(path, None)
    return HttpResponseRedirect(path) if is_ours else redirect(otherwise, *args)
