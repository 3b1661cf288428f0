"""The seeds with tenants, follows, keys and erasures, and the checks of P10 and P11."""
