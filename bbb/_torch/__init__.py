"""What it takes to live with torch. Nothing else in the library touches its private names."""
