"""The released name of this module."""

import sys

from clusters.pools.providers.azure import commands

sys.modules[__name__] = commands
