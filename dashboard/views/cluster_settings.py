from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from clusters.connecting import open_api
from clusters.errors import ClusterError
from clusters.kube.access import Access, check_access
from clusters.models import Cluster
from clusters.recording.rejudging import request_rejudge
from clusters.removal import remove_cluster
from dashboard.access import visible_or_404
from dashboard.forms.cluster_settings import ClusterSettingsForm
from dashboard.forms.posting import posted
from dashboard.forms.versioned import save_if_valid
from dashboard.roles import Role, has_role, requires
from dashboard.views.returning import redirect_back


@requires(Role.ADMIN, per_cluster=True)
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=pk)
    form = ClusterSettingsForm(
        posted(request), instance=cluster, may_label=has_role(request.user, Role.ADMIN)
    )
    if not save_if_valid(form):
        return render(request, "connect/settings.html", {"cluster": cluster, "form": form})
    if form.changes_verdicts:
        request_rejudge([cluster])
    messages.success(request, "Settings saved.")
    return redirect_back(request.GET.get("next", ""), "cluster_settings", pk)


@requires(Role.ADMIN, per_cluster=True)
@require_POST
def check(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        [access] = check_access([open_api(visible_or_404(request, Cluster, pk=pk))])
    except ClusterError as error:
        access = Access(error=str(error))
    return render(request, "connect/access.html", {"access": access})


@requires(Role.ADMIN, per_cluster=True)
@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=pk)
    if request.POST.get("confirmation", "").strip() != cluster.name:
        messages.error(request, "Nothing was removed: what you typed is not this cluster's name.")
        return redirect("cluster_settings", pk)
    remove_cluster(cluster)
    messages.success(request, f"Removed {cluster.name} from Everynode.")
    return redirect("fleet")
