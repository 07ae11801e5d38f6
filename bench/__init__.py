"""Times polypd beside the stack that one would assemble instead. `make bench` runs it."""
