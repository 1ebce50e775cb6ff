"""What prepares a site: model import, rendering and training."""
