"""One reader a file format. Each yields blocks of cells."""
