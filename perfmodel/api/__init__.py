"""The functions behind both `import perfmodel` and the commands. `networks` needs no pandas; `tables` does."""
