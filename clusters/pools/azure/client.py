"""The released name of this module."""

import sys

from clusters.pools.providers.azure import client

sys.modules[__name__] = client
