"""The client interface implemented on kafka-python, the default library.

It uses a few private attributes, each to work around a bug that is described at the point of use and covered
by the contract tests. The dependency is therefore pinned to one minor version.
"""
