"""The functions behind both `import perfmodel` and the commands. Only `tables` needs pandas."""
