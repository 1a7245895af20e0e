"""The pretrained models: fetching them, and running them without PyTorch."""
