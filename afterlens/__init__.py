"""The command line, and workflows that span packages."""
