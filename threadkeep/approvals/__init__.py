"""Approval policies, and the inbox where people decide."""
