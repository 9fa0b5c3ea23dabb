"""What is lost when only some rows get labels, and what each remedy wins back: Smith and Elkan's comparison."""
