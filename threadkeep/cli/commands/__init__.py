"""One module for each topic. Each registers its commands with `frame.command`."""
