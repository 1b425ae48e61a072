"""Recording where things are: folders, moves and deletions."""
