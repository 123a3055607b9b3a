# Loading the app here makes every @shared_task use it, in any process.
from dashboard.celery import app as celery_app

__all__ = ["celery_app"]
__version__ = "0.1.0"
