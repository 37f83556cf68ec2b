"""The subcommands of `betahat plot`, one to a file."""
