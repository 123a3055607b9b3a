import gc
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from dashboard.processes.database import tune_for_pages
from dashboard.processes.garbage import collect_rarely

application = get_wsgi_application()
tune_for_pages()
# Loaded before the server forks, the pages are shared by its workers, and a broken one fails at start.
import_module(settings.ROOT_URLCONF)
# Otherwise each full collection walks all that was loaded, and adds a tenth of a second to some page.
gc.freeze()
collect_rarely()
