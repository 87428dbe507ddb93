"""One module a command, each with `add_arguments` and `run`; heavy imports wait for `run`."""
