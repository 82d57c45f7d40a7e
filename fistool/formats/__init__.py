"""Files in and out: .fis, MAT-files and tables."""
