"""The suites bundled with the package."""
