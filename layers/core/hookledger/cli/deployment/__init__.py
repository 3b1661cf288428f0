"""The commands that set up and check a deployment, with the operator's AWS credentials."""
