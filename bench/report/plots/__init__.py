"""matplotlib charts. Only render jobs import the modules of this package."""
