from django import forms

from dashboard.forms.expiry import expiry_field


class HoldForm(forms.Form):
    """Why a finding is acknowledged or silenced, and until when."""

    reason = forms.CharField(max_length=500)
    until = expiry_field("1 day")
