"""What proposes a step."""
