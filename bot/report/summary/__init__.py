"""What the comment, the terminal and the page all say."""
