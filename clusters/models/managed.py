from django.db import models


class Managed(models.Model):
    """A setting that `everynode apply` can own."""

    managed_by_file = models.BooleanField(default=False, editable=False)

    class Meta:
        abstract = True


class RefersToSecret(models.Model):
    """Keeps where the file says that a secret is, so that `export` can say the same."""

    secret_reference = models.JSONField(default=dict, editable=False)

    class Meta:
        abstract = True
