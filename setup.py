"""Leaves iroh out where it has no wheel. No marker in pyproject.toml can name the C library."""

import platform

import setuptools

library, version = platform.libc_ver()
HAS_IROH = library == "glibc" and [int(part) for part in version.split(".")[:2]] >= [2, 28]


class Distribution(setuptools.Distribution):
    def parse_config_files(self, *arguments, **options):
        super().parse_config_files(*arguments, **options)
        kept = [each for each in self.install_requires if HAS_IROH or not each.startswith("iroh")]
        self.install_requires = self.metadata.install_requires = kept


setuptools.setup(distclass=Distribution)
