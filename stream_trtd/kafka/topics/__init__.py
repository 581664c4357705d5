"""Topic names and specifications, provisioning, and monitoring for topic changes."""
