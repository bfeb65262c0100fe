"""Validating, packing and scoring a submission, and the platform's job."""
