"""The files and the terminal of the machine that ktrack runs on."""
