"""From UTF-8 bytes to hashed features. The hashes belong to the model file's format and never change."""
