"""Following a pipe, a folder or an interface, and what comes out: events and incidents."""
