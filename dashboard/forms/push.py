from django import forms

from clusters.connecting import NAME_LIMIT, check_name
from clusters.errors import InputError
from clusters.models import Cluster


class PushForm(forms.Form):
    name = forms.CharField(label="The cluster's name", max_length=NAME_LIMIT)

    def clean_name(self) -> str:
        try:
            name = check_name(self.cleaned_data["name"])
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
        if Cluster.objects.filter(name=name).exists():
            raise forms.ValidationError(
                "A cluster has this name. If it is pushed, its settings give new tokens."
            )
        return name
