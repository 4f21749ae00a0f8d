"""What every changed board must pass, with nothing declared. Each check compares with an earlier reading."""
