"""Run files, PTE files and upstream's reports, to and from the model."""
