"""Schemas, snapshots and exports."""
