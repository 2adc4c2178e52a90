"""The built-in metrics. The registry finds each class that sets `name` in these modules.

`bench list` imports them, so they import NumPy only inside methods.
"""
