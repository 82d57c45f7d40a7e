"""Rows of data: tables, frames and arrays, and the one place where their columns meet variables."""
