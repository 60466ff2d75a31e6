"""Skips the tests that need an extension which is installed for the default server only."""

import os

import pytest

IS_DEFAULT_SERVER = os.environ.get("PG_CONFIG", "pg_config") == "pg_config"

needs_pglogical = pytest.mark.skipif(
    not IS_DEFAULT_SERVER, reason="pglogical is installed for the default server only"
)
