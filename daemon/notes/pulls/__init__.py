"""Two devices that pulled different commits of one git history while apart end at the newer one."""
