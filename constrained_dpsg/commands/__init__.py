"""The subcommands of `dpsg`. Each module has `add_arguments` and `run`."""
