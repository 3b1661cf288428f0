"""Shapes of traffic under the real handlers, on the virtual clock. `make shapes` runs them.

A shape uses only the HTTP API. It is judged by the API's answers, by what the receivers saw, and by what
the platform counted. The tests here are of the model, and not of the product.
"""
