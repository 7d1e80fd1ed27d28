"""One adapter for each framework, and two for users' functions: `like` and `plain`."""
