"""The methods that come with the library."""

from . import attributes, classical, networks, temperature

# Where two are recommended for the same data, the earlier wins: the particular come first.
BUILT_IN = (*classical.METHODS, *temperature.METHODS, *attributes.METHODS, *networks.METHODS)
