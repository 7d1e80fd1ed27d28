"""What `kerndiff record` runs inside a program. It needs nothing from the rest of the package."""
