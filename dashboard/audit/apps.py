from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "dashboard.audit"

    def ready(self) -> None:
        from dashboard.audit import recording

        recording.start()
