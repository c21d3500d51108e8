"""What vision_models.py makes, by family."""
