"""The released name of this module."""

import sys

from clusters.pools.providers.azure import credentials

sys.modules[__name__] = credentials
