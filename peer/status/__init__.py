"""What this machine holds, and how it stands with the others."""
