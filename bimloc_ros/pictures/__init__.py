"""Plans, and photos with the model drawn over them."""
