from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables
from ninja import Field, Router
from pydantic import BaseModel, ConfigDict

from dashboard.api.auth import Token
from dashboard.api.parameters import Text
from dashboard.configuration import applying, exporting, reading
from dashboard.configuration.entries import configuration_in
from dashboard.configuration.outcome import ApplyOutcome
from dashboard.configuration.references import Fetched
from dashboard.roles import Role

router = Router(tags=["Configuration"])


class ConfigurationText(BaseModel):
    text: str = Field(description="YAML.")


class ApplyRequest(ConfigurationText):
    # A misspelt dry_run must not apply the file.
    model_config = ConfigDict(extra="forbid", str_max_length=reading.SIZE_LIMIT)

    name: Text = Field("The file", description="What messages call it.")
    secrets: dict[str, str] = Field(
        {}, description="The value of each reference, under env:NAME or file:PATH."
    )
    dry_run: bool = False
    prune: bool = False
    delete_clusters: list[Text] = Field([], description="Names of clusters to delete, with their history.")


@router.get("/configuration", response=ConfigurationText, auth=Token(Role.ADMIN))
def export_configuration(request: HttpRequest) -> object:
    """What `everynode export` prints. Needs the admin role."""
    return {"text": exporting.export()}


@router.post("/configuration", response=ApplyOutcome, auth=Token(Role.ADMIN))
@sensitive_variables()
def apply_configuration(request: HttpRequest, body: ApplyRequest) -> object:
    """As `everynode apply`. The server's own variables and files are never read. Needs the admin role."""
    source = reading.read(body.name, body.text)
    secrets = {reference: Fetched(text) for reference, text in body.secrets.items() if text.strip()}
    options = applying.Options(body.dry_run, body.prune, body.delete_clusters)
    return applying.apply(source, configuration_in(source), secrets, options)
