from django.db import models


class Managed(models.Model):
    """A setting that `everynode apply` can own."""

    managed_by_file = models.BooleanField(default=False, editable=False)

    class Meta:
        abstract = True
