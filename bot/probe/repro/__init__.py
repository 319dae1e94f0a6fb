"""The part of writing a repro script that needs torch: printing a model, and trying a script."""
