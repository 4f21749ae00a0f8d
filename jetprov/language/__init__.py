"""What inventories and playbooks share: YAML that knows its lines, templates and argument schemas."""
