"""Training convolutional networks on windows of samples."""
