from django import forms


class SecretTextarea(forms.Textarea):
    """Comes back empty after an error, as a password field does."""

    def format_value(self, value: object) -> None:
        return None
