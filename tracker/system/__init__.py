"""The files, terminal, cores and cluster that ktrack runs on."""
