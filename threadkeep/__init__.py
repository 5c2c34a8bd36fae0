"""Threadkeep."""
