"""The commands. Each imports torch only once it runs."""
