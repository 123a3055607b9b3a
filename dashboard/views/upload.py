from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from clusters.connecting import describe_import, import_dump
from clusters.errors import InputError
from clusters.kube.dump import DUMP_COMMAND, VERSION_COMMAND
from dashboard.forms.upload import UPLOAD_LIMIT, DumpForm
from dashboard.roles import Role, requires


@requires(Role.ADMIN)
def upload_dump(request: HttpRequest) -> HttpResponse:
    form = DumpForm(initial={"name": request.GET.get("name", "")})
    if request.method == "POST" and (form := DumpForm(request.POST, request.FILES)).is_valid():
        given = form.cleaned_data
        notes: list[str] = []
        try:
            cluster = import_dump(
                given["name"],
                given["dump"],
                given["as_of"],
                notes.append,
                replace=given["replace"],
                unpacked_limit=UPLOAD_LIMIT,
            )
        except InputError as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, describe_import(cluster))
            for note in notes:
                messages.warning(request, note)
            return redirect("cluster", cluster.pk)
    context = {"form": form, "dump_command": DUMP_COMMAND, "version_command": VERSION_COMMAND}
    return render(request, "connect/upload.html", context)
