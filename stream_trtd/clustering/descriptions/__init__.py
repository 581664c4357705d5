"""What a reader sees of a cluster besides its name: its title, examples, authors and links."""
