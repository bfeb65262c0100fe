"""From files to checked arrays. One table reader serves every CSV in the project."""
