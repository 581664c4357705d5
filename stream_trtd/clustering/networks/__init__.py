"""The fitted networks that turn features into log odds."""
