"""Scored audits as text, CSV and HTML."""
