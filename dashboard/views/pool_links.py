"""Links a cluster to the place where its pools are defined, and unlinks it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters

from clusters.connecting import signs_in_through
from clusters.models import Cluster, PoolLink
from clusters.pools.providers import LINKINGS
from clusters.recording.rejudging import request_rejudge
from dashboard.access import visible_or_404
from dashboard.forms.pool_link import LinkForm, link_through
from dashboard.forms.posting import posted
from dashboard.forms.versioned import save_if_valid
from dashboard.roles import Role, requires


@requires(Role.ADMIN)
@sensitive_post_parameters()
def pool_link(request: HttpRequest, cluster_pk: int, slug: str) -> HttpResponse:
    cluster, linking = visible_or_404(request, Cluster, pk=cluster_pk), LINKINGS[slug]
    link = link_through(linking, cluster) or PoolLink(cluster=cluster)
    context = {"cluster": cluster, "linking": linking, "link": link}
    form = LinkForm(linking, link, posted(request))
    if "unlink" in request.POST:
        if link.pk and request.POST["unlink"] != "confirmed":
            return render(request, "pools/unlink.html", context | {"gives_token": signs_in_through(link)})
        PoolLink.objects.filter(pk=link.pk).delete()
        messages.success(request, "Unlinked. Those pools are now known only from their nodes.")
    elif save_if_valid(form):
        messages.success(
            request, "Linked." if link.holder else "Linked. Its pools are read in the background."
        )
    else:
        return render(request, "pools/link.html", context | {"form": form})
    request_rejudge([cluster])
    return redirect(reverse("pools", query={"cluster": cluster.pk}))
