"""Programs that measure kerndiff and write its reference."""
