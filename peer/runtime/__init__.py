"""What every layer above needs: the machine, its services and settings, and the table of operations."""
