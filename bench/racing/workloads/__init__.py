"""The workloads of the race: each is a PyTorch function or module with its inputs."""
