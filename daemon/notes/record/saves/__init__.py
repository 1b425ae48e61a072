"""Recording what files hold."""
