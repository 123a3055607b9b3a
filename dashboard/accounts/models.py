from django.contrib.auth.models import User
from django.db import models


class Identity(models.Model):
    """Who a user is to the sign-on provider. Unlike an email address, nobody else can take this over."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_identity")]
