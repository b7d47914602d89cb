"""What is compared. Each module has `jobs(place)`."""
