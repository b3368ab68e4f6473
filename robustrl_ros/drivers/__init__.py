"""What speaks the makers' own topics: bridges to real robots, and stand-ins for them."""
